#include "core/checkpoint/formats/checkpoint.h"
#include "core/dispatch/sources/tensor_files.h"
#include "tests/engine/toy_modules.h"

namespace layerlane::test {

class DispatchTest : public GpuSuite {
    Q_OBJECT

    static std::unique_ptr<ToyModel> emptyToy() {
        const BuildScope empty = BuildScope::empty();
        return std::make_unique<ToyModel>();
    }

    static bool isTied(Module& model) {
        return model.weight("last.weight").get().is_same(model.weight("first.weight").get());
    }

    DispatchOptions options(bool offloadBuffers = false) const {
        return {.offloadFolder = folder_.path() / "offload",
                .offloadBuffers = offloadBuffers,
                .preloadClasses = {"Borrower"}};
    }

    std::vector<Plan> mixedPlans() const {
        const Lane first = gpuLane(0);
        return {{{"", Placement::disk()}},
                {{"", onGpu(0)}, {"shifted", Placement::cpu(first)}, {"borrower", Placement::disk(first)}},
                {{"first", Placement::disk(first)},
                 {"shifted", onGpu(1)},
                 {"borrower", Placement::cpu(gpuLane(1))},
                 {"last", onGpu(0)}},
                // A module with a buffer of its own, and its child somewhere else.
                {{"", Placement::cpu()}, {"shifted", Placement::disk(first)}, {"shifted.linear", onGpu(1)}}};
    }

    TemporaryFolder folder_;
    const at::Tensor input_ = at::linspace(-1, 1, 2 * toyWidth).view({2, toyWidth});

private Q_SLOTS:
    void aPlacedBlockAndItsPartsAlignTheirInputs() {
        ToyModel model;
        const at::Tensor expected = model.module("shifted.linear")(input_);
        dispatch(model, {{"", onGpu(0)}, {"shifted", onGpu(1)}});
        for (const char* name : {"shifted.shift", "shifted.scale", "shifted.linear.weight"})
            QCOMPARE(placeOf(model, name), gpu(1));
        QCOMPARE(placeOf(model, "first.weight"), gpu(0));
        VERIFY_CLOSE(model.module("shifted.linear")(input_), expected, 1e-5);
    }

    void aDormantModuleIsNeverReadButIsSaved() {
        WithTower original;
        const auto weights =
            std::make_shared<WatchedWeights>(std::make_shared<MemoryWeights>(tensorsOf(original)));
        const BuildScope empty = BuildScope::empty();
        WithTower model;
        Dispatcher dispatcher(model, {.checkpoint = weights});
        for (const Placement& place :
             {onGpu(0), Placement::cpu(), Placement::cpu(gpuLane(0)), Placement::disk()}) {
            dispatcher.apply({{"", place}});
            VERIFY_CLOSE(model(input_), original(input_), 1e-5);
            QCOMPARE(placeOf(model, "tower.inner.weight"), metaDevice);
            QCOMPARE(join(weights->takeReads(), " ").find("tower"), std::string::npos);
        }
        saveWeights(model, {.folder = folder_.path() / "tower"});
        const TensorIndex saved = readCheckpoint(folder_.path() / "tower" / "model.safetensors");
        VERIFY_CLOSE(readTensor(saved.at("tower.inner.weight")), original.weight("tower.inner.weight").get(),
                     0);

        // With no checkpoint to leave them in, its weights stay where they are.
        dispatch(original, {{"", onGpu(0)}});
        QCOMPARE(placeOf(original, "tower.inner.weight"), cpuDevice);
    }

    void anOffloadedBlockLoadsOnlyWhatIsRunning() {
        ToyModel model;
        cpuOffload(model, {}, options());
        std::vector<std::string> loaded;
        addLambdaHook(model.module("shifted.linear")).during = [&] {
            for (const char* name : {"first.weight", "shifted.linear.weight", "last.bias"}) {
                if (placeOf(model, name) == gpu(0)) loaded.emplace_back(name);
            }
        };
        model(input_);
        QCOMPARE(loaded, std::vector<std::string>{"shifted.linear.weight"});
        QCOMPARE(placeOf(model, "shifted.linear.weight"), metaDevice);
    }

    void usingAChildsWeightNeedsPreloading() {
        ToyModel model;
        cpuOffload(model);
        VERIFY_THROWS(Error, "'borrower.inner.weight' is used while it is not loaded", model(input_));
    }

    void theRootReturnsOutputsToTheInputsDevice() {
        ToyModel model;
        dispatch(model, {{"", onGpu(0)}});
        QCOMPARE(model(input_).device(), cpuDevice);
        QCOMPARE(model(input_.to(gpu(1))).device(), gpu(1));
    }

    void tiedWeightsStayOneStorage() {
        ToyModel model;
        Dispatcher dispatcher(model, options());
        for (const Plan& plan : {Plan{{"", onGpu(0)}}, Plan{{"", onGpu(1)}}, Plan{{"", Placement::cpu()}}}) {
            dispatcher.apply({{"", Placement::disk()}, {"last", onGpu(1)}});
            dispatcher.apply(plan);
            QVERIFY(isTied(model));
        }
        dispatcher.apply({{"", Placement::disk()}});
        removeHooks(model);
        QVERIFY(isTied(model));
    }

    void badMapsAreRefusedAndChangeNothing() {
        ToyModel model;
        const auto apply = [&](const char* map) { dispatch(model, parseDeviceMap(model, map)); };
        VERIFY_THROWS(InputError, "leaves 'shifted.shift' without a place",
                      apply(R"({"first": 0, "shifted.linear": 0})"));
        VERIFY_THROWS(InputError, "Did you mean 'shifted'?", apply(R"({"": 0, "shiftd": 0})"));
        VERIFY_THROWS(InputError, "GPU 63 is not a device of this machine. The nearest is GPU",
                      apply(R"({"": 63})"));
        VERIFY_THROWS(InputError, "Give an offload folder", apply(R"({"": 0, "last": "disk"})"));
        VERIFY_THROWS(InputError, "is placed apart from 'last.bias'",
                      apply(R"({"": 0, "last.weight": "cpu"})"));
        VERIFY_THROWS(InputError, "has no value", dispatch(*emptyToy(), {{"", Placement::cpu()}}));
        VERIFY_THROWS(InputError, "Place it whole",
                      dispatch(model, {{"", onGpu(0)}, {"shifted.linear", Placement::cpu()}},
                               {.preloadClasses = {"Shifted"}}));
        QCOMPARE(placeOf(model, "first.weight"), cpuDevice);
        QVERIFY(model.hooks().names().empty());
    }

    void aHundredBillionParametersCostNothingWhenEmpty() {
        const int64_t before = bytesOn(cpuDevice);
        Sequential model;
        {
            const BuildScope empty = BuildScope::empty();
            for (int layer = 0; layer < 1000; ++layer) model.append<Linear>(10000, 10000);
        }
        QCOMPARE(model[999].weight("weight").peek().numel(), 100000000);
        QCOMPARE(bytesOn(cpuDevice), before);
        QCOMPARE(placeOf(model.append<Linear>(2, 2), "weight"), cpuDevice);
    }

    void buffersStayRealUnlessAsked() {
        QCOMPARE(placeOf(*emptyToy(), "shifted.shift"), cpuDevice);
        const BuildScope empty = BuildScope::empty(BuildScope::Buffers::Empty);
        QCOMPARE(placeOf(*std::make_unique<Shifted>(), "shift"), metaDevice);
        const BuildScope onDevice(gpu(1));
        QCOMPARE(placeOf(*std::make_unique<Shifted>(), "linear.weight"), gpu(1));
    }

    void everyEntryPointGivesThePlainOutput() {
        ToyModel model;
        const at::Tensor expected = model(input_);
        for (const bool buffers : {false, true}) {
            std::vector<std::function<void()>> ways{
                [&] { cpuOffload(model, {}, options(buffers)); },
                [&] { diskOffload(model, folder_.path() / "whole", {}, options(buffers)); }};
            for (const Plan& plan : mixedPlans())
                ways.emplace_back([&, plan] { dispatch(model, plan, options(buffers)); });
            for (const auto& way : ways) {
                way();
                for (int call = 0; call < 3; ++call) VERIFY_CLOSE(model(input_), expected, 1e-5);
                removeHooks(model);
                QVERIFY(model(input_).equal(expected));
            }
        }
    }

    void aCheckpointLoadsIntoAnEmptyModelAgainAndAgain() {
        ToyModel trained;
        auto tensors = tensorsOf(trained);
        tensors.erase("first.weight");
        saveTensors(folder_.path() / "model.safetensors", {tensors.begin(), tensors.end()});
        for (const bool buffers : {false, true}) {
            const auto model = emptyToy();
            for (const Plan& plan : mixedPlans()) {
                loadAndDispatch(*model, folder_.path(), plan,
                                {.offloadBuffers = buffers, .preloadClasses = {"Borrower"}});
                VERIFY_CLOSE((*model)(input_), trained(input_), 1e-5);
                removeHooks(*model);
                QCOMPARE(placeOf(*model, "last.weight"), metaDevice);
            }
            loadAndDispatch(*model, folder_.path(), {{"", onGpu(0)}});
            QVERIFY(isTied(*model));
        }
    }

    void streamedWeightsReadAsMetaAndPlacedOnesAsOnTheGpu() {
        ToyModel model;
        dispatch(model, parseDeviceMap(model, R"({"": 0, "shifted": "cpu"})"));
        model(input_);
        QCOMPARE(placeOf(model, "shifted.linear.weight"), metaDevice);
        QCOMPARE(placeOf(model, "last.weight"), gpu(0));
    }

    void offloadFoldersHaveAcceleratesLayout() {
        const auto theirs = fixture("offload_folder");
        const auto ours = folder_.path() / "ours";
        const std::map<std::string, at::Tensor> tensors{{"layer.weight", at::arange(6.0).view({2, 3})},
                                                        {"half", at::arange(6.0).to(at::kBFloat16)},
                                                        {"scalar", at::scalar_tensor(7, at::kLong)}};
        OffloadFolder written(ours);
        for (const auto& [name, tensor] : tensors) written.write(name, tensor);
        written.saveIndex();
        for (const auto& [name, tensor] : tensors) {
            QVERIFY(OffloadFolder(theirs).read(name).equal(tensor));
            QCOMPARE(readTextFile(ours / (name + ".dat")), readTextFile(theirs / (name + ".dat")));
            COMPARE_JSON(readJsonFile(ours / "index.json")[name], readJsonFile(theirs / "index.json")[name]);
        }
    }

    void anOffloadFolderServesAsACheckpoint() {
        ToyModel trained;
        const at::Tensor expected = trained(input_);
        diskOffload(trained, folder_.path() / "saved", {}, options(true));
        const auto model = emptyToy();
        loadAndDispatch(*model, folder_.path() / "saved", {{"", Placement::disk()}}, options());
        QVERIFY((*model)(input_).equal(expected));

        saveTensors(folder_.path() / "t.safetensors", {{"inner", input_}});
        writeTextFile(folder_.path() / "saved/index.json",
                      R"({"w": {"safetensors_file": "../t.safetensors", "weight_name": "inner"}})");
        QVERIFY(OffloadFolder(folder_.path() / "saved").read("w").equal(input_));
    }

    void pipelineModelsTakeTurnsOnTheDevice() {
        ToyModel first;
        Linear second(toyWidth, toyWidth);
        const at::Tensor expected = second(first(input_));
        const PipelineOffload firstHandle(first);
        const PipelineOffload secondHandle(second, {}, &firstHandle);
        QCOMPARE(placeOf(first, "last.weight"), cpuDevice);

        const at::Tensor hidden = first(input_);
        QCOMPARE(placeOf(first, "last.weight"), gpu(0));
        QVERIFY(isTied(first));
        VERIFY_CLOSE(second(hidden), expected, 1e-5);
        QCOMPARE(placeOf(first, "last.weight"), cpuDevice);
        QCOMPARE(placeOf(second, "weight"), gpu(0));

        secondHandle.offload();
        QCOMPARE(placeOf(second, "weight"), cpuDevice);
        secondHandle.remove();
        QCOMPARE(second(input_).device(), cpuDevice);
    }

    void withoutAGpuTheDefaultDeviceIsTheCpu() {
        simulateGpus({});
        if (gpuCount() > 0) QSKIP("There is a CUDA card.");
        Linear model(toyWidth, toyWidth);
        const PipelineOffload handle(model);
        QCOMPARE(model(input_).device(), cpuDevice);
    }
};

LAYERLANE_SUITE(DispatchTest)

}  // namespace layerlane::test

#include "dispatch_test.moc"
