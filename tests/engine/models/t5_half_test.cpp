#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class T5HalfTest : public GpuSuite {
    Q_OBJECT

private Q_SLOTS:
    void aHiddenStatePastFloat16StaysFinite_data() { addModelRows({"t5", "flan_t5"}); }
    void aHiddenStatePastFloat16StaysFinite() {
        QFETCH(const std::string, name);
        const TemporaryFolder parent;
        const std::filesystem::path folder = copyOfModel(name, parent.path());
        // As in tests/reference/make_t5_float16.py.
        std::vector<std::pair<std::string, at::Tensor>> tensors;
        for (const auto& [key, location] : readSafetensors(fixture("models/" + name + "/model.safetensors")))
            tensors.emplace_back(key, readTensor(location) * (key.ends_with(".wo.weight") ? 1 << 17 : 1));
        saveTensors(folder / "model.safetensors", tensors);
        const TensorIndex recorded = readSafetensors(fixture("t5_float16.safetensors"));
        const at::Tensor exact = readTensor(recorded.at(name + ".float32"));
        const double theirs = largestDifference(readTensor(recorded.at(name + ".float16")), exact);

        OpenModel model({ModelReference::Kind::Path, utf8(folder), "float16"});
        RunInputs inputs = fixtureInputs(model, name);
        inputs.ids = expectedTensor(name, "sequences").slice(1, 0, -1);
        inputs.allLogits = true;
        inputs.complete(model, 0, "The input");
        std::mt19937 random(1);
        for (const Plan& plan : {Plan{{"", Placement::cpu()}}, Plan{{"", Placement::disk()}},
                                 randomPlan(model.outline(), {Lane::cpu(), gpuLane(0)}, random)})
            VERIFY_CLOSE(generate(model, plan, inputs).logits, exact, 2 * theirs);

        for (const OutlineModule& module : model.outline().modules()) {
            for (const OutlineTensor& tensor : module.tensors)
                QCOMPARE(tensor.dtype, module.path.ends_with(".wo") ? "float32" : "float16");
        }
    }
};

LAYERLANE_SUITE(T5HalfTest)

}  // namespace layerlane::test

#include "t5_half_test.moc"
