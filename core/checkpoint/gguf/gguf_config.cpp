#include "core/checkpoint/gguf/gguf_config.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/gguf/gguf_rope.h"

namespace layerlane {
namespace {

class GgufConfigWriter {
public:
    GgufConfigWriter(GgufKeys& keys, const TensorIndex& tensors)
        : keys_(keys),
          tensors_(tensors),
          layers_(keys["block_count"].integer(1, GgufMetadata::longestList)),
          hidden_(keys.size("embedding_length")),
          heads_(keys.size("attention.head_count")),
          headSize_(keys.sizeOr("attention.key_length", hidden_ / heads_)) {}

    Json write() {
        const std::string& architecture = keys_.architecture();
        writeSizes();
        if (architecture == "gpt2") {
            writeGpt2();
        } else if (architecture == "gptneox") {
            writeNeoX();
        } else {
            writeLlamaLike();
        }
        if (architecture == "llama") writeLlama();
        if (architecture == "qwen3moe") writeQwen3Moe();
        if (architecture == "phi3") writeWindow(0);
        if (architecture == "gemma2") writeGemma2();
        if (architecture == "gemma3") writeGemma3();
        writeSampling();
        keys_.refuseUnread();
        return std::move(config_);
    }

private:
    /// Whether the first block has that tensor.
    bool blockHas(const char* name) const { return tensors_.contains(concat("blk.0.", name)); }

    void writeSizes() {
        const auto table = tensors_.find("token_embd.weight");
        if (table == tensors_.end() || table->second.shape.size() != 2)
            throw InputError(keys_.source() + " lacks the matrix 'token_embd.weight'.");
        const bool isAllFloat32 = std::ranges::all_of(tensors_, [](const auto& entry) {
            return entry.second.shape.size() < 2 || entry.second.dtype.name == "float32";
        });
        keys_.requireOnly("attention.value_length", headSize_);
        config_ = {{"model_type", keys_.architecture()},
                   {"dtype", isAllFloat32 ? "float32" : ggufComputeType},
                   {"vocab_size", table->second.shape.front()},
                   {"hidden_size", hidden_},
                   {"num_hidden_layers", layers_},
                   {"num_attention_heads", heads_},
                   {"max_position_embeddings", keys_.size("context_length")},
                   {"tie_word_embeddings", !tensors_.contains("output.weight")}};
    }

    double epsilon(const char* key) {
        if (!keys_[key]) keys_[key].fail("is missing. Convert the model again.");
        return keys_.positiveOr(key, 0);
    }

    /// For the families whose heads divide the hidden state, and all have keys of their own.
    void requirePlainHeads() {
        keys_.requireOnly("attention.head_count_kv", heads_);
        keys_.requireOnly("attention.key_length", hidden_ / heads_);
    }

    void writeGpt2() {
        requirePlainHeads();
        config_["n_inner"] = keys_.size("feed_forward_length");
        config_["layer_norm_epsilon"] = epsilon("attention.layer_norm_epsilon");
    }

    void writeNeoX() {
        requirePlainHeads();
        config_["model_type"] = "gpt_neox";
        config_["intermediate_size"] = keys_.size("feed_forward_length");
        config_["layer_norm_eps"] = epsilon("attention.layer_norm_epsilon");
        config_["use_parallel_residual"] = keys_["use_parallel_residual"].flag();
        config_["rotary_pct"] = 1;
        config_["rope_parameters"] = ggufRope(keys_, tensors_, headSize_);
    }

    void writeLlamaLike() {
        const std::string& architecture = keys_.architecture();
        config_["intermediate_size"] = keys_.size("feed_forward_length");
        config_["num_key_value_heads"] = keys_.sizeOr("attention.head_count_kv", heads_);
        config_["head_dim"] = headSize_;
        config_["rms_norm_eps"] = epsilon("attention.layer_norm_rms_epsilon");
        config_["attention_bias"] = blockHas("attn_output.bias");
        if (architecture != "phi3") keys_.requireOnly("rope.dimension_count", headSize_);
        config_["rope_parameters"] = ggufRope(keys_, tensors_, headSize_);
    }

    /// Whether there is a window.
    bool writeWindow(int64_t usual) {
        const int64_t window = keys_["attention.sliding_window"].integerOr(usual);
        config_["sliding_window"] = window > 0 ? Json(window) : Json();
        return window > 0;
    }

    /// Unless the file lists the layers that have a window, all have one but the last of each `period`.
    void writeWindowsByLayer(int64_t usualWindow, int64_t period) {
        const bool slides = writeWindow(usualWindow);
        const JsonView pattern = keys_.whole(keys_.architecture() + ".attention.sliding_window_pattern");
        const Json& list = pattern.json();
        if (!list.is_array()) period = pattern.integerOr(period);
        if (list.is_array() && std::ssize(list) != layers_)
            pattern.expect("a list with one entry for each layer");
        for (int64_t layer = 0; layer < layers_; ++layer) {
            const auto index = static_cast<size_t>(layer);
            const bool isMarked = list.is_array() ? list[index] != false && list[index] != 0
                                                  : period == 0 || (layer + 1) % period != 0;
            config_["layer_types"].push_back(slides && isMarked ? "sliding_attention" : "full_attention");
        }
    }

    void writeExperts() {
        config_["num_local_experts"] = keys_.size("expert_count");
        config_["num_experts_per_tok"] = keys_.size("expert_used_count");
    }

    void writeLlama() {
        config_["mlp_bias"] = blockHas("ffn_down.bias");
        if (writeWindow(0)) config_["model_type"] = "mistral";
        if (keys_["expert_count"].integerOr(0) == 0) return;
        config_["model_type"] = "mixtral";
        writeExperts();
    }

    void writeQwen3Moe() {
        config_["model_type"] = "qwen3_moe";
        writeExperts();
        config_["moe_intermediate_size"] =
            keys_.sizeOr("expert_feed_forward_length",
                         keys_.size("feed_forward_length") / keys_.size("expert_used_count"));
        config_["norm_topk_prob"] = true;
    }

    /// No key holds the scale of the queries. It is by the head's size, except in the model of 27B
    /// parameters, which llama.cpp knows by its depth.
    void writeGemma(int64_t layersOf27B, double usualLogitCap) {
        config_["query_pre_attn_scalar"] = layers_ == layersOf27B ? hidden_ / heads_ : headSize_;
        const double cap = keys_.positiveOr("final_logit_softcapping", usualLogitCap);
        config_["final_logit_softcapping"] = cap > 0 ? Json(cap) : Json();
    }

    void writeGemma2() {
        writeGemma(46, 30);
        writeWindowsByLayer(4096, 2);
        config_["attn_logit_softcapping"] = keys_.positiveOr("attn_logit_softcapping", 50);
        keys_.requireOnly("rope.freq_base_swa", config_["rope_parameters"]["rope_theta"]);
    }

    void writeGemma3() {
        config_["model_type"] = "gemma3_text";
        writeGemma(62, 0);
        writeWindowsByLayer(0, 6);
        // It would apply to the layers with a window too.
        keys_.requireOnly("rope.scaling.attn_factor", 1);
        const Json local = {{"rope_type", "default"},
                            {"rope_theta", keys_.positiveOr("rope.freq_base_swa", 10000)}};
        const Json global = config_["rope_parameters"];
        config_["rope_parameters"] = {{"full_attention", global}, {"sliding_attention", local}};
    }

    /// The converter takes these from the model's generation config.
    void writeSampling() {
        constexpr auto names = std::to_array<std::pair<const char*, const char*>>({
            {"temp", "temperature"},
            {"top_k", "top_k"},
            {"top_p", "top_p"},
            {"min_p", "min_p"},
            {"penalty_repeat", "repetition_penalty"},
        });
        for (const auto& [own, usual] : names) {
            if (const JsonView value = keys_.whole(concat("general.sampling.", own)))
                config_[usual] = value.json();
        }
    }

    GgufKeys& keys_;
    const TensorIndex& tensors_;
    int64_t layers_;
    int64_t hidden_;
    int64_t heads_;
    int64_t headSize_;
    Json config_;
};

}  // namespace

Json ggufConfig(GgufKeys& keys, const TensorIndex& tensors) {
    return GgufConfigWriter(keys, tensors).write();
}

}  // namespace layerlane
