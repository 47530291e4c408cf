#pragma once

#include <cstdint>
#include <string>

#include "core/models/decoder_config.h"
#include "core/models/kv_cache.h"
#include "core/nn/module.h"

namespace layerlane {

/// The keywords of a decoder's modules, under transformers' names.
namespace keyword {
/// [batch, all tokens], 0 for padding.
constexpr const char* attentionMask = "attention_mask";
/// A KvCache*.
constexpr const char* cache = "past_key_values";
constexpr const char* positions = "position_ids";
/// A tuple of cosines and sines.
constexpr const char* rotation = "position_embeddings";
/// An int64_t: how many of the last positions get logits. All do without it.
constexpr const char* logitsToKeep = "logits_to_keep";
}  // namespace keyword

KvCache* cacheOf(const Arguments& arguments);

/// Causal self-attention with grouped keys and an optional sliding window. A family adds the projections.
class CausalAttention : public Module {
protected:
    CausalAttention(std::string className, DecoderConfig config, int64_t window, double scale)
        : Module(std::move(className)), config_(std::move(config)), window_(window), scale_(scale) {}

    const DecoderConfig& config() const { return config_; }
    /// All but what is held during the children's calls. The family holds the queries, keys and values while
    /// attending.
    ModuleDemands attentionDemands() const;

    /// [batch, tokens, heads × size] to [batch, tokens, heads, size].
    at::Tensor splitHeads(const at::Tensor& projected) const;
    /// Takes tensors with their heads split, and gives one with them joined.
    at::Tensor attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                      const Arguments& arguments) const;

private:
    /// `padding` covers the keys, and may be undefined. These take and give heads before tokens.
    at::Tensor attendOneToken(const at::Tensor& queries, const KeysAndValues& seen,
                              const at::Tensor& padding) const;
    at::Tensor attendInChunks(const at::Tensor& queries, const KeysAndValues& seen,
                              const at::Tensor& padding) const;

    DecoderConfig config_;
    int64_t window_;
    double scale_;
};

}  // namespace layerlane
