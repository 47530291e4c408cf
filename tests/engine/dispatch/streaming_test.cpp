#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/measure/swap_watch.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// Weights far larger than a slice, on their way from a lane.
class StreamingTest : public GpuSuite {
    Q_OBJECT

    static constexpr int64_t rows = 5003;
    static constexpr int64_t width = 1201;

    /// A table whose rows go through a Linear and back through a Conv1D; each is 23 MiB.
    static std::unique_ptr<Sequential> makeModel() {
        auto model = std::make_unique<Sequential>();
        model->append<Embedding>(rows, width);
        model->append<Linear>(width, rows);
        model->append<Conv1D>(rows, width);
        return model;
    }

    std::unique_ptr<Sequential> resident_;
    std::unique_ptr<Sequential> empty_;
    TemporaryFolder folder_;
    const at::Tensor ids_ = at::tensor({5, 5002, 5, 0}, at::kLong);

private Q_SLOTS:
    void initTestCase() {
        resident_ = makeModel();
        std::vector<std::pair<std::string, at::Tensor>> tensors;
        for (const Module* module : resident_->subtree()) {
            for (const Weight* weight : module->weights())
                tensors.emplace_back(weight->path(), weight->get());
        }
        saveTensors(folder_.path() / "model.safetensors", tensors);
        const BuildScope empty = BuildScope::empty();
        empty_ = makeModel();
    }

    void cleanup() { removeHooks(*empty_); }

    void tensorsLargerThanTheRingGiveTheSameBitsInLessMemory() {
        for (const Precision precision : {Precision::Model, Precision::Int8}) {
            for (const at::Tensor& ids : {ids_, ids_.repeat({5})}) {
                loadAndDispatch(*empty_, folder_.path(), {{"", {Lane::cpu(), Lane::cpu(), precision}}});
                const at::Tensor expected = (*empty_)(ids);
                QCOMPARE(expected.equal((*resident_)(ids)), precision == Precision::Model);
                removeHooks(*empty_);
                loadAndDispatch(*empty_, folder_.path(), {{"", {Lane::disk(), Lane::cpu(), precision}}});
                const int64_t before = bytesOn(cpuDevice);
                for (int call = 0; call < 3; ++call) QVERIFY((*empty_)(ids).equal(expected));
                QCOMPARE_LT(readMemory(cpuDevice).totalPeak - before, 10 * mebibyte);
                removeHooks(*empty_);
            }
        }
    }

    void aTableIsReadByRowAndABatchSharesEveryRead() {
        const Dispatcher dispatcher = loadAndDispatch(*empty_, folder_.path(), {{"", Placement::disk()}});
        (*empty_)(ids_.repeat({8, 1}));
        QCOMPARE(dispatcher.diskBytesRead(), 4 * (3 * width + 2 * rows * width + rows + width));
        VERIFY_THROWS(c10::Error, "index out of range", (*empty_)(ids_ + 1));
    }

    void aGpuGetsSlicesFromDiskAndPinnedWeightsFromRam() {
        loadAndDispatch(*empty_, folder_.path(), {{"", onGpu(0)}});
        const at::Tensor expected = (*empty_)(ids_);
        removeHooks(*empty_);
        for (const Placement& placement : {Placement::disk(gpuLane(0)), Placement::cpu(gpuLane(0))}) {
            loadAndDispatch(*empty_, folder_.path(), {{"", placement}});
            for (int call = 0; call < 3; ++call) QVERIFY((*empty_)(ids_).equal(expected));
            // The ring of buffers, and each of the two matrices that is in RAM.
            if (currentGpus() != cudaGpus())
                QCOMPARE(simulated::Runtime::Handle()->pinned.size(), placement.lane.isCpu() ? 3 : 1);
            removeHooks(*empty_);
        }
    }

    void aHookMayStillAskForTheWholeWeight() {
        loadAndDispatch(*empty_, folder_.path(), {{"", Placement::disk()}});
        at::Tensor seen;
        addLambdaHook((*empty_)[1]).during = [&] { seen = empty_->weight("1.weight").get(); };
        (*empty_)(ids_);
        QVERIFY(seen.equal(resident_->weight("1.weight").get()));
        QVERIFY(!empty_->weight("1.weight").isLoaded());
    }

    void gradientsStillFlowThroughAResidentLinear() {
        Linear layer(3, 2);
        QVERIFY(layer(at::ones({3}).requires_grad_()).requires_grad());
    }

    void swappingIsReportedOnce() {
        int64_t swapped = mebibyte;
        const Warnings warnings;
        SwapWatch watch([&] { return swapped; });
        watch.check();
        QCOMPARE(warnings.text, "");
        for (const int64_t now : {2 * gibibyte, 3 * gibibyte, gibibyte}) {
            swapped = now;
            watch.check();
        }
        QCOMPARE(watch.check(), 3 * gibibyte);
        VERIFY_CONTAINS(warnings.text, "swapped out 2.00 GiB");
        QCOMPARE(std::ranges::count(warnings.text, '\n'), 1);
    }
};

LAYERLANE_SUITE(StreamingTest)

}  // namespace layerlane::test

#include "streaming_test.moc"
