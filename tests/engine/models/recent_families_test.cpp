#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/plan/cost/fit.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// What is particular to hybrids, latent attention and large mixtures
/// (tests/reference/make_recent_models.py).
class RecentFamiliesTest : public GpuSuite {
    Q_OBJECT

    static RunInputs turn(const at::Tensor& ids, bool isKept = true) {
        RunInputs inputs{ids.unsqueeze(0), {}, 3};
        inputs.chunkTokens = 16;
        inputs.keptContext = isKept ? 100 : 0;
        return inputs;
    }

    static std::map<std::string, at::Tensor> tensorsOf(const std::filesystem::path& folder) {
        std::map<std::string, at::Tensor> tensors;
        for (const auto& [name, location] : readSafetensors(folder / "model.safetensors"))
            tensors[name] = readTensor(location);
        return tensors;
    }

    static int64_t cacheOf(const Json& config, int64_t context) {
        const Outline outline = outlineFor(config);
        int64_t bytes = 0;
        for (const OutlineModule& module : outline.modules())
            bytes += cacheBytes(module, {.promptTokens = context}, CachePrecision::Model);
        return bytes;
    }

private Q_SLOTS:
    void aLongPromptMatchesTransformers_data() {
        addModelRows({"qwen3_next", "qwen3_5", "qwen3_5_moe", "nemotron_h", "nemotron_h_latent", "gpt_oss",
                      "gemma4", "gemma4_small", "deepseek_v3", "deepseek_v32", "glm_moe_dsa", "glm4_moe",
                      "glm4_moe_lite", "llama4", "minimax_m2", "smollm3"});
    }
    void aLongPromptMatchesTransformers() {
        QFETCH(const std::string, name);
        OpenModel model(fixtureModel(name));
        const at::Tensor expected = expectedTensor(name, "long_logits");
        for (const auto& [place, chunk] :
             {std::pair(Placement::cpu(), 512), std::pair(Placement::disk(), 70), std::pair(onGpu(0), 70)}) {
            RunInputs inputs{expectedTensor(name, "long_ids"), {}, 0, true};
            inputs.chunkTokens = chunk;
            VERIFY_CLOSE(generate(model, {{"", place}}, inputs).logits.slice(1, -expected.size(1)), expected,
                         1e-4);
        }
    }

    void aRecurrentLayerRewindsToShortlyBeforeTheLastPromptsEnd_data() {
        addModelRows({"qwen3_5", "nemotron_h"});
    }
    void aRecurrentLayerRewindsToShortlyBeforeTheLastPromptsEnd() {
        QFETCH(const std::string, name);
        OpenModel kept(fixtureModel(name));
        OpenModel afresh(fixtureModel(name));
        std::mt19937 random(8);
        const auto answer = [&](const at::Tensor& prompt, int64_t cached) {
            const Generated run =
                generate(kept, randomPlan(kept.outline(), {Lane::cpu(), gpuLane(0), gpuLane(1)}, random),
                         turn(prompt));
            const Generated expected = generate(afresh, {{"", Placement::cpu()}}, turn(prompt, false));
            [&] {
                QCOMPARE(run.result.cachedTokens, cached);
                VERIFY_CLOSE(run.logits, expected.logits, 1e-4);
            }();
            return at::tensor(run.result.sequences.front(), at::kLong);
        };
        const at::Tensor text = expectedTensor(name, "long_ids")[0];
        // Of three new tokens, the last has not been read.
        const at::Tensor second = at::cat({answer(text.slice(0, 0, 30), 0), text.slice(0, 50, 70)});
        answer(second, 32);
        // Asked again, and with its end rewritten, it goes back to 16 tokens before its 53rd.
        answer(second, 37);
        answer(at::cat({second.slice(0, 0, 48), text.slice(0, 80, 92)}), 37);
        // That has moved the copy on to token 44, which an earlier change cannot use.
        answer(at::cat({second.slice(0, 0, 40), text.slice(0, 100, 110)}), 0);
    }

    void aTurnThatFailsHalfwayLeavesNoWrongState() {
        OpenModel model(fixtureModel("qwen3_5"));
        const Plan plan{{"", Placement::cpu()}};
        const RunInputs inputs = turn(expectedTensor("qwen3_5", "long_ids")[0].slice(0, 0, 40));
        const Generated expected = generate(model, plan, inputs);
        for (const int failingCall : {1, 2, 3}) {
            int calls = 0;
            Module& middle = model.module().module("model.layers.1");
            addLambdaHook(middle).before = [&](Arguments&) {
                if (++calls == failingCall) throw Error("A planted fault.");
            };
            QVERIFY_THROWS_EXCEPTION(Error, runModel(model, inputs));
            removeHooks(middle);
            model.place({{"", Placement::disk()}});
            const Generated again = generate(model, plan, inputs);
            QCOMPARE(again.result.cachedTokens, 24);
            VERIFY_CLOSE(again.logits, expected.logits, 1e-4);
        }
    }

    void aHeadThatASliceCutsGivesTheSameBits() {
        // kv_b_proj has 2,304 rows, of which a slice has 2,040.
        const Json config = {{"model_type", "deepseek_v3"},
                             {"vocab_size", 50},
                             {"hidden_size", 32},
                             {"intermediate_size", 32},
                             {"num_hidden_layers", 1},
                             {"num_attention_heads", 9},
                             {"q_lora_rank", 16}};
        const TemporaryFolder folder;
        const ModelReference reference = writeModel(config, folder.path(), "bfloat16");
        std::map<std::string, at::Tensor> tensors = tensorsOf(folder.path());
        for (const auto& [name, tensor] : tensors) tensor.normal_(0, 0.3);
        saveTensors(folder.path() / "model.safetensors", {tensors.begin(), tensors.end()});
        OpenModel model(reference);
        const RunInputs inputs{at::arange(20, at::kLong).unsqueeze(0), {}, 2};
        for (const Precision precision : {Precision::Model, Precision::Int8, Precision::Q4_K}) {
            QVERIFY(generate(model, {{"", {Lane::disk(), Lane::cpu(), precision}}}, inputs)
                        .logits.equal(
                            generate(model, {{"", {Lane::cpu(), Lane::cpu(), precision}}}, inputs).logits));
        }
    }

    void expertsAreSavedAsTransformersLoadsThem_data() {
        addModelRows({"gpt_oss", "gemma4", "llama4", "minimax_m2", "nemotron_h"});
    }
    void expertsAreSavedAsTransformersLoadsThem() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        OpenModel(fixtureModel(name)).save({folder.path()});
        const std::map<std::string, at::Tensor> saved = tensorsOf(folder.path());
        const std::map<std::string, at::Tensor> original = tensorsOf(fixture("models/" + name));
        QCOMPARE(saved.size(), original.size());
        for (const auto& [key, tensor] : original)
            QVERIFY2(saved.contains(key) && saved.at(key).equal(tensor), key.c_str());
    }

    void kimiK2IsDeepseekV3AndDraftLayersArePassedOver() {
        const TemporaryFolder parent;
        const auto folder = copyOfModel("deepseek_v3", parent.path());
        Json config = readJsonFile(folder / "config.json");
        config["model_type"] = "kimi_k2";
        writeTextFile(folder / "config.json", dumpJson(config));
        std::map<std::string, at::Tensor> tensors = tensorsOf(folder);
        tensors["model.layers.2.eh_proj.weight"] = at::ones({2, 2});
        saveTensors(folder / "model.safetensors", {tensors.begin(), tensors.end()});
        const Warnings warnings;
        OpenModel model(ModelReference::parse(utf8(folder)));
        VERIFY_CLOSE(
            generate(model, {{"", Placement::cpu()}}, {expectedTensor("deepseek_v3", "input_ids"), {}, 9})
                .logits,
            expectedTensor("deepseek_v3", "step_logits"), 1e-4);
        QCOMPARE(warnings.text, "");
    }

    void cachesHaveTheSizesThatTheShapesGive() {
        // The number of experts has no bearing on these, and a small one is quick to build.
        QCOMPARE(cacheOf({{"model_type", "deepseek_v3"}, {"n_routed_experts", 16}}, 32768),
                 int64_t{61} * 576 * 2 * 32768);
        // A delta-net keeps its state and three tokens of its convolution, and a copy of both.
        const int64_t deltaNet = 2 * (int64_t{32} * 128 * 128 * 4 + int64_t{3} * 8192 * 2);
        QCOMPARE(cacheOf({{"model_type", "qwen3_5_moe_text"}, {"num_experts", 8}}, 32768),
                 20 * kibibyte * 32768 + 30 * deltaNet);
    }
};

LAYERLANE_SUITE(RecentFamiliesTest)

}  // namespace layerlane::test

#include "recent_families_test.moc"
