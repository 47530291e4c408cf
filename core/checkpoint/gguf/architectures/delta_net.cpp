// Qwen3-Next, Qwen3.5 and Qwen3.8-Flash-Next, most of whose layers are gated delta-nets.

#include <algorithm>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/formats/file_views.h"
#include "core/checkpoint/gguf/gguf_config.h"

namespace layerlane {
namespace {

void describeDeltaNetGguf(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    config.writeAttention();
    config.writePartialRope();
    config.hasShiftedNorms = true;
    // Text has the same position along every axis.
    keys.ignore({"rope.dimension_sections"});

    const int64_t keyHeads = keys.size("ssm.group_count");
    const int64_t keySize = keys.size("ssm.state_size");
    const int64_t valueHeads = keys.size("ssm.time_step_rank");
    const int64_t values = keys.size("ssm.inner_size");
    if (values % valueHeads != 0) keys["ssm.inner_size"].expect("a multiple of ssm.time_step_rank");
    config["linear_conv_kernel_dim"] = keys.size("ssm.conv_kernel");
    config["linear_num_key_heads"] = keyHeads;
    config["linear_key_head_dim"] = keySize;
    config["linear_num_value_heads"] = valueHeads;
    config["linear_value_head_dim"] = values / valueHeads;

    const std::vector<int64_t> marks = config.byLayer("attention.recurrent_layers");
    const int64_t period = keys.sizeOr("full_attention_interval", 4);
    const int64_t mixed = 2 * keyHeads * keySize + values;
    const int64_t cached = config["num_key_value_heads"].get<int64_t>() * config.headSize;
    for (int64_t layer = 0; layer < config.layers; ++layer) {
        const bool isRecurrent =
            marks.empty() ? (layer + 1) % period != 0 : marks[static_cast<size_t>(layer)] != 0;
        config["layer_types"].push_back(isRecurrent ? "linear_attention" : "full_attention");
        if (isRecurrent) {
            config.shareRows(layer, "attn_qkv", {0, 0, 0, mixed});
            config.shareRows(layer, "attn_qkv_gate", {mixed, values});
        } else {
            // Each query has a gate beside it.
            config.shareRows(layer, "attn_qkv", {2 * config.heads * config.headSize, cached, cached, 0});
        }
    }
}

void describeQwen35Gguf(GgufConfig& config) {
    describeDeltaNetGguf(config);
    config["model_type"] = "qwen3_5_text";
    config["intermediate_size"] = config.keys.size("feed_forward_length");
}

void describeQwen35MoeGguf(GgufConfig& config) {
    describeDeltaNetGguf(config);
    config["model_type"] = "qwen3_5_moe_text";
    config.writeExperts("num_experts");
    config["moe_intermediate_size"] = config.keys.size("expert_feed_forward_length");
    config["shared_expert_intermediate_size"] = config.keys.size("expert_shared_feed_forward_length");
    // No layer is dense.
    config.keys.ignore({"feed_forward_length"});
}

void describeQwen3NextGguf(GgufConfig& config) {
    describeQwen35MoeGguf(config);
    config["model_type"] = "qwen3_next";
    config["norm_topk_prob"] = true;
}

/// The file has the rows of the indexer's queries and those of its key apart.
void joinIndexerProjections(GgufConfig& config, int64_t layer) {
    const std::string name = concat("blk.", layer, ".indexer.q_proj.weight");
    const TensorLocation& queries = config.take(name);
    const TensorLocation& key = config.take(concat("blk.", layer, ".indexer.k_proj.weight"));
    if (queries.shape.size() != 2 || key.shape.size() != 2 || queries.shape[1] != key.shape[1] ||
        queries.dtype != key.dtype)
        throw NotBuiltIn(
            concat(config.keys.source(), " holds ", inQuotes(name),
                   " and its key's matrix in different types or widths, which is not built in."));
    config.placed.push_back({concat("model.layers.", layer, ".self_attn.indexer.index_qk_proj.weight"), name,
                             viewJoined({queries, key})});
}

/// The keys hold the constants of the hashes, which the modules have as tensors.
void writeGgufNGrams(GgufConfig& config, const JsonView& listed) {
    GgufKeys& keys = config.keys;
    const std::vector<int64_t> layers = listed.integers(0, config.layers - 1);
    if (layers.size() != 1) listed.expectBuiltIn("only one such layer");
    const int64_t longest = keys.size("ple.ngram_size");
    const int64_t headsOfEach = keys.size("ple.heads_per_ngram");
    config["ple_layer_ids"] = Json::array({layers.front() + 1});
    config["ngram_size"] = longest;
    config["heads_per_ngram"] = headsOfEach;
    config["ple_conv_kernel_size"] = keys.size("ple.conv_kernel");
    config["eos_token_id"] = keys["ple.eos_token_id"].integer();
    keys.ignore({"ple.image_token_id"});

    const std::string path = concat("model.layers.", layers.front(), ".ple.ple_embedding");
    const auto constants = [&](const char* key, const char* name, int64_t most) {
        const JsonView list = keys.whole(joinPath(keys.architecture(), key));
        std::vector<int64_t> numbers = list.integers(0, most);
        if (numbers.empty()) list.expect("a list of numbers");
        config.placed.push_back(
            {joinPath(path, name), list.key(), viewIntegers(config.tensors.begin()->second.file, numbers)});
        return numbers;
    };
    constants("ple.layer_multipliers", "layer_multipliers", JsonView::noLimit);
    const std::vector<int64_t> offsets =
        constants("ple.head_offsets", "ngram_heads_offsets", GgufKeys::largestSize);
    const std::vector<int64_t> sizes =
        constants("ple.head_vocab_sizes", "ngram_heads_vocab_sizes", GgufKeys::largestSize);
    config["ngram_vocab_size_base"] = sizes.front();
    config["ple_embed_dim"] = keys.size("embedding_length_per_layer_input") * std::ssize(sizes);

    const std::string name = "per_layer_token_embd.weight";
    const TensorLocation& table = config.take(name);
    config.placed.push_back({path + ".ngram_embedding.weight", name, table});
    // No key says what its rows were rounded up to, so this finds a multiple that gives as many.
    const int64_t rows = table.shape.empty() ? 0 : table.shape.front();
    int64_t multiple = std::max<int64_t>(rows - offsets.back() - sizes.back(), 0) + 1;
    while (multiple < 1 << 20 && rows % multiple != 0) ++multiple;
    config["make_ngram_vocab_size_divisible_by"] = multiple;
}

void describeQwen4ExpGguf(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    describeQwen3NextGguf(config);
    config["model_type"] = "qwen4_exp_text";
    config["output_gate_type"] = "sigmoid";
    const int64_t streams = keys.size("hyper_connection.count");
    const int64_t rank = keys.size("hyper_connection.low_rank");
    config["hc_count"] = streams;
    config["hc_lowrank"] = rank;
    config["indexer_n_heads"] = keys.size("attention.indexer.head_count");
    config["indexer_kv_heads"] = 1;
    config["indexer_head_dim"] = keys.size("attention.indexer.key_length");
    config["indexer_budget"] = keys.size("attention.indexer.top_k");
    const std::vector<int64_t> ratios = config.requiredByLayer("attention.compress_ratios");
    const int64_t ratio = std::ranges::max(ratios);
    config["indexer_compress_ratio"] = ratio;
    for (int64_t layer = 0; layer < config.layers; ++layer) {
        for (const char* name : {"hc_attn_down_inject", "hc_ffn_down_inject"})
            config.shareRows(layer, name, {rank, streams});
        const auto index = static_cast<size_t>(layer);
        if (config["layer_types"][index] == "linear_attention") continue;
        if (ratios[index] != ratio || ratio == 0)
            keys.whole("qwen4exp.attention.compress_ratios")
                .expectBuiltIn("only one ratio for all layers of attention");
        joinIndexerProjections(config, layer);
    }
    if (const JsonView listed = keys.whole("qwen4exp.ple.layers")) writeGgufNGrams(config, listed);
}

/// The names of the gates of Flash-Next's streams, where GGUF's start with `start`.
GgufNames gatedStreamNames(const std::string& start, const std::string& path) {
    return {{start + "_norm", path + ".hc_norm", GgufName::Shape::Flat},
            {start + "_up", path + ".input_mix_weight_up"},
            {start + "_down", path + ".input_mix_weight_down"},
            {start + "_inject", path + ".block_inject_weight"},
            {start + "_down_inject", path + ".input_mix_weight_down"},
            {start + "_down_inject", path + ".block_inject_weight"}};
}

}  // namespace

std::vector<GgufArchitecture> deltaNetGgufs() {
    using namespace gguf_names;
    using enum GgufName::Shape;
    const GgufNaming naming{"model.layers",
                            outer(),
                            joined({attention(),
                                    mlp("mlp"),
                                    experts("mlp.experts"),
                                    mlp("mlp.shared_expert", "_shexp"),
                                    {{"post_attention_norm", "post_attention_layernorm"},
                                     {"ffn_gate_inp", "mlp.gate"},
                                     {"ffn_gate_inp_shexp", "mlp.shared_expert_gate", Rows},
                                     {"attn_qkv", "linear_attn.in_proj_qkv"},
                                     {"attn_gate", "linear_attn.in_proj_z"},
                                     {"attn_qkv_gate", "linear_attn.in_proj_qkv"},
                                     {"attn_qkv_gate", "linear_attn.in_proj_z"},
                                     {"ssm_beta", "linear_attn.in_proj_b"},
                                     {"ssm_alpha", "linear_attn.in_proj_a"},
                                     {"ssm_beta_alpha", "linear_attn.in_proj_b"},
                                     {"ssm_beta_alpha", "linear_attn.in_proj_a"},
                                     {"ssm_ba", "linear_attn.in_proj_ba"},
                                     {"ssm_conv1d", "linear_attn.conv1d", Convolution},
                                     {"ssm_norm", "linear_attn.norm"},
                                     {"ssm_out", "linear_attn.out_proj"}}}),
                            {{"ssm_a", "linear_attn.A_log"}, {"ssm_dt.bias", "linear_attn.dt_bias"}}};
    const GgufNaming flashNext{
        naming.blocks, joined({outer(), gatedStreamNames("output_hc", "model.hyper_connection_mixer")}),
        joined({naming.inner,
                gatedStreamNames("hc_attn", "attn_hyper_connection"),
                gatedStreamNames("hc_ffn", "mlp_hyper_connection"),
                {{"indexer.q_norm", "self_attn.indexer.q_layernorm"},
                 {"indexer.k_norm", "self_attn.indexer.k_layernorm"},
                 {"ple_key", "ple.key_proj"},
                 {"ple_value", "ple.value_proj"},
                 {"ple_norm_key", "ple.norm_key", Flat},
                 {"ple_norm_query", "ple.norm_query", Flat},
                 {"ple_norm_conv", "ple.norm_conv", Flat},
                 {"ple_conv1d", "ple.conv1d", Convolution}}}),
        naming.loose};
    return {{"qwen3next", "Qwen3NextForCausalLM", naming, &describeQwen3NextGguf, true},
            {"qwen35", "Qwen3_5ForCausalLM", naming, &describeQwen35Gguf, true},
            {"qwen35moe", "Qwen3_5MoeForCausalLM", naming, &describeQwen35MoeGguf, true},
            {"qwen4exp", "Qwen4ExpForCausalLM", flashNext, &describeQwen4ExpGguf, true}};
}

}  // namespace layerlane
