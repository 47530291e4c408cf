#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/engine.h"
#include "core/engine/open/fused_fit.h"
#include "core/engine/run/verify.h"
#include "core/plan/planners/fused_plan.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class FuseTest : public GpuSuite {
    Q_OBJECT

    static std::string folderOf(const std::string& name) { return fixtureModel(name).location; }

    static std::map<std::string, at::Tensor> loadedTensors(Module& model) {
        std::map<std::string, at::Tensor> tensors;
        for (const Module* module : model.subtree()) {
            for (const Weight* weight : module->weights()) {
                if (weight->isLoaded())
                    tensors[concat(module->path(), ".", weight->name())] = weight->get().cpu().clone();
            }
        }
        return tensors;
    }

    static bool areIdentical(const std::map<std::string, at::Tensor>& left,
                             const std::map<std::string, at::Tensor>& right) {
        return !left.empty() && std::ranges::equal(left, right, [](const auto& a, const auto& b) {
            return a.first == b.first && a.second.equal(b.second);
        });
    }

    static std::vector<std::string> pathsOf(Module& model) {
        std::vector<std::string> paths;
        for (const Module* module : model.subtree()) paths.push_back(module->path());
        return paths;
    }

private Q_SLOTS:
    void aFusedModelMatchesTransformersOnAnyPlan_data() {
        addModelRows({"llama", "mistral", "qwen2", "qwen3", "opt", "gptj", "gemma2", "gemma3", "mixtral",
                      "qwen3_moe", "bert", "bert_classifier", "roberta", "distilbert_classifier", "vit", "t5",
                      "flan_t5"});
    }
    void aFusedModelMatchesTransformersOnAnyPlan() {
        QFETCH(const std::string, name);
        const Warnings quiet;
        std::mt19937 random(9);
        OpenModel model(fixtureModel(name));
        model.fuse();
        QCOMPARE_LT(model.module().subtree().size(), model.outline().size());
        QCOMPARE(model.fusion()->outline().modules.tiedGroups(), model.outline().tiedGroups());
        const RunInputs inputs = fixtureInputs(model, name);
        for (const Plan& plan :
             {Plan{{"", Placement::cpu()}}, Plan{{"", Placement::disk()}},
              randomPlan(model.outline(), {Lane::cpu(), gpuLane(0), gpuLane(1)}, random)}) {
            const Generated run = generate(model, plan, inputs);
            const auto [expected, actual] = expectedAndActual(name, inputs, run.logits);
            VERIFY_CLOSE(actual, expected, 1e-4);
            QVERIFY(run.result.fused);
            for (const ModuleId layer : model.outline().layers()) {
                if (model.outline()[layer].className.ends_with("Layer")) QVERIFY(run.profile[layer].ran());
            }
        }
        QVERIFY(verifyPlan(model, inputs, detectMachine()).kind != Verdict::Kind::Different);
    }

    void aFusedEncoderSpendsNoWorkOnPadding() {
        OpenModel model(fixtureModel("bert"));
        model.fuse();
        int64_t rows = 0;
        addLambdaHook(model.module().module("bert.encoder.layer.1.intermediate.dense")).before =
            [&](Arguments& arguments) { rows = arguments.tensor(0).numel() / 24; };
        QCOMPARE(generate(model, {{"", Placement::cpu()}}, fixtureInputs(model, "bert")).logits.size(1), 11);
        QCOMPARE(rows, 11 + 7);
    }

    void reversingGivesBackIdenticalTensors() {
        for (const std::string name : {"llama", "bert"}) {
            const OpenModel opened(fixtureModel(name));
            Model& model = opened.module();
            for (const Module* module : model.subtree()) {
                for (Weight* weight : module->weights()) {
                    if (!weight->isLoaded())
                        weight->set(opened.weights()->read(concat(module->path(), ".", weight->name())));
                }
            }
            const auto tensors = loadedTensors(model);
            const auto paths = pathsOf(model);
            fuse(model);
            QVERIFY(!areIdentical(loadedTensors(model), tensors));
            unfuse(model);
            QVERIFY(areIdentical(loadedTensors(model), tensors));
            QCOMPARE(pathsOf(model), paths);
        }
    }

    void aDispatchedModelKeepsItsPlanThroughBoth() {
        Pretrained model(folderOf("qwen3"));
        const Plan plan{
            {"", Placement::cpu()}, {"model.layers.0.mlp", Placement::disk()}, {"model.layers.1", onGpu(0)}};
        model.place(plan);
        const at::Tensor ids = expectedTensor("qwen3", "input_ids");
        const at::Tensor before = model.module()(ids);
        const auto tensors = loadedTensors(model.module());
        const Warnings warnings;
        model.fuse();
        QCOMPARE(model.plan(), plan);
        VERIFY_CLOSE(model.module()(ids), expectedTensor("qwen3", "logits"), 1e-4);
        model.unfuse();
        QCOMPARE(model.plan(), plan);
        QVERIFY(areIdentical(loadedTensors(model.module()), tensors));
        QVERIFY(model.module()(ids).equal(before));
        QCOMPARE(warnings.text, "");
    }

    void partsOnDifferentLanesGoToTheSlowestWithAWarning() {
        Pretrained model(folderOf("llama"));
        model.place({{"", onGpu(0)}, {"model.layers.1.self_attn.k_proj", Placement::cpu()}});
        const Warnings warnings;
        model.fuse();
        VERIFY_CONTAINS(warnings.text, "placed together");
        const Plan plan = model.plan().value_or(Plan());
        QCOMPARE(*plan.find("model.layers.1.self_attn.q_proj"), Placement::cpu());
        QCOMPARE(*plan.find("model.layers.1.self_attn.o_proj"), onGpu(0));
        VERIFY_CLOSE(model.module()(expectedTensor("llama", "input_ids")), expectedTensor("llama", "logits"),
                     1e-4);
    }

    void aKeptOriginalStaysDispatchedAndExclusionsStayApart() {
        Pretrained original(folderOf("llama"));
        original.place({{"", Placement::disk()}});
        const Pretrained copy = original.fusedCopy({"model.layers.0"});
        QVERIFY(copy.isFused() && !original.isFused());
        const auto paths = pathsOf(copy.module());
        QCOMPARE(std::ranges::count(paths, "model.layers.0.self_attn.q_proj"), 1);
        QCOMPARE(std::ranges::count(paths, "model.layers.1.self_attn.q_proj"), 0);
        for (Module* each : {&original.module(), &copy.module()})
            VERIFY_CLOSE((*each)(expectedTensor("llama", "input_ids")), expectedTensor("llama", "logits"),
                         1e-4);
    }

    void roomIsMadeWhereOnlyTheUnfusedPlanFits() {
        const TemporaryFolder folder;
        const Json config = {{"model_type", "llama"},  {"vocab_size", 64},
                             {"hidden_size", 256},     {"intermediate_size", 1024},
                             {"num_hidden_layers", 4}, {"num_attention_heads", 4}};
        Engine engine;
        OpenModel& model = engine.open(writeModel(config, folder.path(), "float32"));
        const RunInputs inputs{at::ones({1, 64}, at::kLong), {}, 2};
        const Plan plan{{"", Placement::cpu()}, {"model.layers.3", Placement::disk()}};
        const auto neededBy = [&](const Plan& placements) {
            return fitOf(model, placements, engine.machine(), inputs.shape()).lanes().at(Lane::cpu()).total();
        };
        const int64_t budget = neededBy(plan);
        const MachineSettings settings{{{Lane::cpu(), budget}}, {}};
        const FusedOutline fused = outlineIfFused(model);
        const FusedPlan foreseen =
            FusedPlan::of(fused, model.outline(), plan, engine.machine().with(settings), inputs.shape());
        model.fuse();
        QCOMPARE_GT(neededBy(plan), budget);

        const Warnings warnings;
        engine.place(plan, settings, inputs.shape());
        VERIFY_CONTAINS(warnings.text, "some matrices were moved to a slower lane");
        QCOMPARE(planInForce(model), foreseen.plan);
        QCOMPARE_LE(runModel(model, inputs).peakBytes.at(Lane::cpu()), budget);
    }

    void refusalsGiveTheReason() {
        VERIFY_THROWS(InputError, "nothing left to fuse in gpt2", Pretrained(folderOf("gpt2")).fuse());
        VERIFY_THROWS(InputError, "not yet supported for whisper. These types can be fused: bert, ",
                      Pretrained(folderOf("whisper")).fuse());
        VERIFY_THROWS(InputError, "quantised weights (bitsandbytes 8-bit)",
                      Pretrained(checkpointModel("bitsandbytes").location).fuse());
        Pretrained model(folderOf("llama"));
        VERIFY_THROWS(InputError, "not fused", model.unfuse());
        VERIFY_THROWS(InputError, "leave nothing", model.fuse({"model"}));
        VERIFY_THROWS(InputError, "modle", model.fuse({"modle"}));
        model.fuse();
        VERIFY_THROWS(InputError, "fused already", model.fuse());
    }

    void savingReversesItOnTheWayOut() {
        const TemporaryFolder folder;
        Pretrained model(folderOf("mistral"));
        model.fuse();
        model.place({{"", Placement::cpu()}});
        model.save(folder.path() / "copy");
        const auto tensorsIn = [](const std::filesystem::path& place) {
            std::map<std::string, at::Tensor> tensors;
            for (const auto& [name, location] : readSafetensors(place / "model.safetensors"))
                tensors[name] = readTensor(location);
            return tensors;
        };
        QVERIFY(areIdentical(tensorsIn(folder.path() / "copy"), tensorsIn(fixture("models/mistral"))));
        VERIFY_THROWS(InputError, "fused", saveWeights(model.module(), {folder.path() / "raw"}));
    }
};

LAYERLANE_SUITE(FuseTest)

}  // namespace layerlane::test

#include "fuse_test.moc"
