#include "core/plan/cost/fit.h"
#include "core/plan/speedup_edits.h"
#include "tests/engine/speedups/support.h"

namespace layerlane::test {

class PackingTest : public GpuSuite {
    Q_OBJECT

    static Plan packed(const Plan& plan, Packing packing) {
        return withEachEntry(plan, [&](Placement& placement) { placement.packing = packing; });
    }

private Q_SLOTS:
    void packingNeverChangesTheAnswer_data() { addModelRows(widenedModels); }
    void packingNeverChangesTheAnswer() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        OpenModel model(wideModel(name, folder.path()));
        const Machine machine = detectMachine().with(gpuSettings());
        const RunInputs inputs{at::randint(3, 50, {1, 14}, at::kLong), {}, 4};
        std::mt19937 random(7);
        for (const std::vector<Lane>& devices :
             {std::vector{Lane::cpu()}, std::vector{gpuLane(0), gpuLane(1)}}) {
            const Generated plain =
                generate(model, packed({{"", {devices[0], devices[0]}}}, Packing::Nowhere), inputs);
            for (int trial = 0; trial < 4; ++trial) {
                const Plan plan =
                    withEachEntry(randomPlan(model.outline(), devices, random), [&](Placement& placement) {
                        placement.packing =
                            trial == 0 ? Packing::Everywhere : static_cast<Packing>(random() % 5);
                    });
                const Generated run = generate(model, plan, inputs);
                QVERIFY(run.logits.equal(plain.logits));
                QCOMPARE(run.result.sequences, plain.result.sequences);
                const Fit fit(Layout(model.outline(), plan), machine, inputs.shape());
                for (const auto& [lane, peak] : run.result.peakBytes)
                    QCOMPARE_LE(peak, fit.lanes().at(lane).total());
            }
        }
    }

    void aLaneHoldsLessAndTheDiskIsPackedOnlyWhenAsked() {
        const TemporaryFolder folder;
        OpenModel model(wideModel("llama", folder.path()));
        const auto heldWith = [&](Packing packing) {
            model.place({{"", Placement::disk()}});
            const int64_t before = bytesOn(cpuDevice);
            model.place(packed({{"", Placement::cpu()}}, packing));
            return static_cast<double>(bytesOn(cpuDevice) - before);
        };
        // A row of 192 weights takes 24 + 288 bytes in place of 384.
        QCOMPARE_LE(heldWith(Packing::OnCpu) / heldWith(Packing::Nowhere), 0.86);

        const auto readWith = [&](PackChoice choice) {
            const Plan plan = withPacking({{"", Placement::disk()}}, choice);
            return generate(model, plan, repeatingInputs(4, Speedups::none())).result.diskBytesPerToken;
        };
        QCOMPARE(readWith(PackChoice::Auto), readWith(PackChoice::Off));
        QCOMPARE_LT(readWith(PackChoice::All), readWith(PackChoice::Off));
    }

    void aMatrixThatDoesNotPackGivesTheSameAnswerWithOrWithoutRoom() {
        const TemporaryFolder folder;
        OpenModel model(wideModel("llama", folder.path(), [](const OutlineTensor& tensor) {
            at::Tensor values = randomValues(tensor);
            if (!tensor.name.ends_with("up_proj.weight")) return values;
            return (values * at::exp2(at::randint(-60, 1, tensor.shape))).to(at::kBFloat16);
        }));
        const RunInputs inputs = repeatingInputs(4, Speedups::none());
        for (const Placement& place : {Placement::cpu(), onGpu(0)}) {
            const Generated plain = generate(model, packed({{"", place}}, Packing::Nowhere), inputs);
            for (const int64_t spare : {gibibyte, int64_t{0}}) {
                model.place({{"", Placement::disk()}});
                const Warnings warnings;
                model.allow({{{place.lane, spare}}}, {});
                const Generated run = generate(model, packed({{"", place}}, Packing::InMemory), inputs);
                QVERIFY(run.logits.equal(plain.logits));
                QCOMPARE(run.result.diskBytesPerToken > 0, spare == 0);
                QCOMPARE(warnings.text.find("up_proj") != std::string::npos, spare == 0);
            }
            const Plan onDisk{{"", Placement::disk(place.runsOn)}};
            QVERIFY(generate(model, packed(onDisk, Packing::Everywhere), inputs).logits.equal(plain.logits));
        }
    }
};

LAYERLANE_SUITE(PackingTest)

}  // namespace layerlane::test

#include "packing_test.moc"
