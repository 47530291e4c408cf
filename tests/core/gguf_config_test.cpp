#include "core/checkpoint/gguf/gguf_config.h"

#include <cmath>

#include "core/base/strings.h"
#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/gguf/gguf_model.h"
#include "tests/support/memory_files.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// What a GGUF's keys and tensors mean, where the tiny models of GgufModelsTest cannot show it.
class GgufConfigTest : public QObject {
    Q_OBJECT

    static Checkpoint open(const std::string& name) {
        LocalFiles files(fixture("gguf/models"));
        return Checkpoint::read(files, name + ".gguf");
    }

    /// The config of a fixture with some keys changed. Null takes a key out.
    static Json configOf(const std::string& name, const Json& changes) {
        Checkpoint file = open(name);
        for (const auto& change : changes.items()) {
            file.metadata.values[change.key()] = change.value();
            if (change.value().is_null()) file.metadata.values.erase(change.key());
        }
        return GgufModel(file.metadata, file.tensors).config;
    }

    static GgufModel withTensors(const std::string& name, const std::function<void(TensorIndex&)>& edit) {
        Checkpoint file = open(name);
        edit(file.tensors);
        return {file.metadata, file.tensors};
    }

    static std::string slidingLayersOf(const Json& config) {
        std::string marks;
        for (const Json& type : config["layer_types"]) marks += type == "sliding_attention" ? 's' : '-';
        return marks;
    }

private Q_SLOTS:
    void gemmasOf27BScaleTheirQueriesByTheHiddenSize() {
        // The published configs have 144 and 168, with heads of 128.
        const auto scalar = [](const std::string& family, int layers, int hidden) {
            return configOf(family, {{family + ".block_count", layers},
                                     {family + ".embedding_length", hidden},
                                     {family + ".attention.head_count", 32},
                                     {family + ".attention.key_length", 128},
                                     {family + ".attention.value_length", 128}})["query_pre_attn_scalar"];
        };
        COMPARE_JSON(scalar("gemma2", 46, 4608), 144);
        COMPARE_JSON(scalar("gemma3", 62, 5376), 168);
        COMPARE_JSON(scalar("gemma3", 46, 4608), 128);
    }

    void windowsFollowTheirPattern() {
        const auto layers = [](const Json& pattern, const Json& window = 5) {
            return slidingLayersOf(
                configOf("gemma3", {{"gemma3.block_count", 7},
                                    {"gemma3.attention.sliding_window", window},
                                    {"gemma3.attention.sliding_window_pattern", pattern}}));
        };
        QCOMPARE(layers(nullptr), "sssss-s");
        QCOMPARE(layers(3), "ss-ss-s");
        QCOMPARE(layers(0), "sssssss");
        QCOMPARE(layers({false, true, true, false, false, true, false}), "-ss--s-");
        QCOMPARE(layers(nullptr, nullptr), "-------");
        VERIFY_THROWS(InputError, "one entry for each layer", layers({true, false}));
        const Json gemma2 = configOf("gemma2", {{"gemma2.block_count", 3},
                                                {"gemma2.attention.sliding_window", nullptr},
                                                {"gemma2.attn_logit_softcapping", nullptr}});
        QCOMPARE(slidingLayersOf(gemma2), "s-s");
        COMPARE_JSON(gemma2["sliding_window"], 4096);
        QCOMPARE(gemma2["attn_logit_softcapping"].get<double>(), 50.0);
    }

    void ropeScalingsCombineAsInLlamaCpp() {
        const auto rope = [](const std::string& name, const Json& changes) {
            return configOf(name, changes)["rope_parameters"];
        };
        QCOMPARE(rope("llama", {{"llama.rope.scale_linear", 4.0}})["factor"].get<double>(), 4.0);
        COMPARE_JSON(rope("llama_linear", {{"llama.rope.scaling.type", "none"}})["rope_type"], "default");
        const Json louder = rope("llama_linear", {{"llama.rope.scaling.attn_factor", 1.5}});
        COMPARE_JSON(louder["long_factor"], Json({2.5, 2.5, 2.5, 2.5}));
        COMPARE_JSON(louder["short_factor"], louder["long_factor"]);
        COMPARE_JSON(louder["attention_factor"], 1.5);
        // DeepSeek-R1-0528-Qwen3-8B has this attn_factor, which neither transformers nor llama.cpp applies.
        QCOMPARE(rope("qwen2", {{"qwen2.rope.scaling.yarn_attn_factor", 0.87824886}})["attention_factor"]
                     .get<double>(),
                 1 + 0.1 * std::log(4));
    }

    void aKeyThatCouldChangeTheAnswerIsRefusedByName() {
        const Json refused = {{"llama.attention.causal", false},
                              {"llama.pooling_type", 3},
                              {"llama.attention.scale", 0.25},
                              {"llama.attention.clamp_kqv", 8.0},
                              {"llama.attention.value_length", 4},
                              {"llama.attention.head_count_kv", {2, 1}},
                              {"llama.attention.rope_pattern", {true, false}},
                              {"llama.rope.dimension_count", 4},
                              {"llama.rope.scaling.type", "spiral"},
                              {"llama.expert_weights_scale", 2.5},
                              {"llama.nextn_predict_layers", 1},
                              {"llama.rope.freq_base", -1.0},
                              {"llama.block_count", nullptr},
                              {"llama.invented_next_year", 1},
                              {"prism.hadamard.version", 1},
                              {"general.type", "adapter"},
                              {"general.architecture", "gptj"}};
        for (const auto& key : refused.items())
            VERIFY_THROWS(InputError, inQuotes(key.key()), configOf("llama", {{key.key(), key.value()}}));
        VERIFY_THROWS(InputError, "'rope_factors_short.weight'",
                      configOf("llama", {{"llama.rope.scaling.type", "longrope"}}));
        VERIFY_THROWS(NotBuiltIn, "a projector", configOf("llama", {{"general.architecture", "clip"}}));
        COMPARE_JSON(configOf("llama", {{"llama.attention.causal", true},
                                        {"llama.expert_count", 0},
                                        {"llama.attention.head_count_kv", {2, 2}},
                                        {"general.invented_next_year", 1}}),
                     configOf("llama", Json::object()));
    }

    void aTensorThatCouldChangeTheAnswerIsRefusedByName() {
        for (const char* name : {"cls.output.weight", "blk.0.attn_sinks.weight", "blk.0.attn_q.scale",
                                 "rope_freqs.weight", "blk.00.attn_norm.weight"}) {
            VERIFY_THROWS(InputError, inQuotes(name), withTensors("qwen3", [&](TensorIndex& tensors) {
                              tensors[name] = tensors.at("output_norm.weight");
                          }));
        }
        VERIFY_THROWS(NotBuiltIn, "stands for the same weights",
                      withTensors("llama_yarn", [](TensorIndex& tensors) {
                          tensors["blk.0.attn_q.weight"] = tensors.at("blk.0.attn_output.weight");
                      }));
        VERIFY_THROWS(NotBuiltIn, "with 3 experts", configOf("mixtral", {{"llama.expert_count", 4}}));
    }

    void draftBlocksAreLeftOut() {
        const GgufModel model = withTensors("glm4moe", [](TensorIndex& tensors) {
            tensors.at("blk.2.nextn.eh_proj.weight").dtype.name = "Q1_0";
        });
        COMPARE_JSON(model.config["num_hidden_layers"], 2);
        QVERIFY(model.tensors.contains("model.layers.1.mlp.gate.e_score_correction_bias"));
        QVERIFY(!model.tensors.contains("model.layers.2.input_layernorm.weight"));
        VERIFY_THROWS(InputError, "'blk.2.nextn.eh_proj.weight'",
                      configOf("glm4moe", {{"glm4moe.nextn_predict_layers", 0}}));
        VERIFY_THROWS(InputError, "nextn_predict_layers",
                      configOf("glm4moe", {{"glm4moe.nextn_predict_layers", 3}}));
    }

    void earlierFilesGetThePublishedModelsSettings() {
        const Json oss = configOf("gpt_oss", {{"gpt-oss.rope.scaling.yarn_truncate", nullptr}});
        COMPARE_JSON(oss["rope_parameters"]["truncate"], false);
        const Json qwen = configOf("qwen35moe", {{"qwen35moe.attention.recurrent_layers", nullptr},
                                                 {"qwen35moe.full_attention_interval", 2}});
        COMPARE_JSON(qwen, configOf("qwen35moe", Json::object()));
        const Json smol =
            configOf("smollm3", {{"smollm3.attention.rope_pattern", nullptr}, {"smollm3.block_count", 5}});
        COMPARE_JSON(smol["no_rope_layers"], Json({1, 1, 1, 0, 1}));
        const Json ungrouped = configOf("deepseek2", {{"deepseek2.expert_group_used_count", nullptr}});
        COMPARE_JSON(ungrouped["topk_group"], ungrouped["n_group"]);
        const auto indexers = [](int context) {
            const Json config = configOf("glm_dsa", {{"glm-dsa.attention.indexer.types", nullptr},
                                                     {"glm-dsa.context_length", context},
                                                     {"glm-dsa.block_count", 8}});
            std::string marks;
            for (const Json& type : config["indexer_types"]) marks += type == "full" ? 'f' : '-';
            return marks;
        };
        QCOMPARE(indexers(202752), "ffffffff");
        QCOMPARE(indexers(1048576), "fff---f-");
    }

    void anotherRouterOrRopeIsRefused() {
        VERIFY_THROWS(NotBuiltIn, "expert_gating_func",
                      configOf("deepseek2", {{"deepseek2.expert_gating_func", 1}}));
        VERIFY_THROWS(NotBuiltIn, "as DeepSeek V2 does", withTensors("deepseek2", [](TensorIndex& tensors) {
                          tensors.erase("blk.1.exp_probs_b.bias");
                      }));
        VERIFY_THROWS(NotBuiltIn, "'rope_freqs.weight'", withTensors("gemma4_moe", [](TensorIndex& tensors) {
                          tensors.erase("rope_freqs.weight");
                      }));
        VERIFY_THROWS(NotBuiltIn, "yarn_log_multiplier",
                      configOf("qwen2", {{"qwen2.rope.scaling.yarn_log_multiplier", 0.1}}));
        VERIFY_THROWS(NotBuiltIn, "a last layer without a window",
                      configOf("gemma4_moe", {{"gemma4.attention.sliding_window_pattern", {false, true}}}));
    }

    void theNewestTypesHaveTheirSizesButDoNotRun() {
        // The type comes after the tensor's name, its rank and its two sizes.
        const std::string name = "blk.0.attn_q.weight";
        std::string bytes = bytesOfFile(fixture("gguf/models/llama_k.gguf")) + std::string(8192, '\0');
        for (const auto& [id, type, size] :
             {std::tuple{41, "Q1_0", 32 * 256 / 128 * 18}, std::tuple{42, "Q2_0", 32 * 256 / 64 * 18},
              std::tuple{43, "F8_E4M3", 32 * 256}}) {
            bytes[bytes.find(name) + name.size() + 4 + 16] = static_cast<char>(id);
            const GgufFile file = readGguf(std::make_shared<const MemoryFile>("x.gguf", bytes));
            QCOMPARE(file.tensors.at(name).bytes, size);
            VERIFY_THROWS(NotBuiltIn, concat(inQuotes(name), " in the type ", type),
                          GgufModel(file.metadata, file.tensors).config.size());
        }
    }

    void listsAndSamplingKeysAreRead() {
        const Checkpoint file = open("llama_linear");
        VERIFY_THROWS(InputError, "not a list of numbers",
                      file.metadata.forEachNumber("tokenizer.ggml.tokens", [](double) {}));
        COMPARE_JSON(configOf("llama", {{"general.sampling.penalty_repeat", 1.25}})["repetition_penalty"],
                     1.25);
    }

    void aProjectorIsNeverTakenForTheModel() {
        QCOMPARE(join(checkpointsAmong({"mmproj-F16.gguf", "x-Q4_0.gguf", "x.MMPROJ-Q8_0.gguf"}), " "),
                 "x-Q4_0.gguf");
        QVERIFY(checkpointsAmong({"mmproj-F16.gguf"}).empty());
    }
};

LAYERLANE_SUITE(GgufConfigTest)

}  // namespace layerlane::test

#include "gguf_config_test.moc"
