#pragma once

#include <filesystem>
#include <string>

#include "core/base/json.h"
#include "core/base/progress.h"

// The check's models: published shapes of heads and layers, with seeded weights.
namespace layerlane::check {

/// Llama, with heads of 128. Its larger matrices are pinned, and its head is read from disk in several
/// slices.
Json denseConfig();
/// Qwen3's mixture of experts, with heads of 64.
Json expertConfig();
/// Gemma 3, with heads of 256 and a sliding window.
Json slidingConfig();
/// Qwen3.5, with a delta-net and a gated attention.
Json recurrentConfig();
/// DeepSeek V3's latent attention, without its experts.
Json latentConfig();
/// gpt-oss, whose attention has sinks and whose experts are stored transposed.
Json sinkConfig();
/// T5, with heads of 64.
Json encoderDecoderConfig();
/// The dense model, as published checkpoints hold it in block-scaled FP8 and in bitsandbytes' 8 bits.
/// `settings` are its quantization_config. Not for bitsandbytes' 4 bits, nor for scales that are exponents.
Json quantisedConfig(const Json& settings);

/// `config` with some of its keys replaced.
Json changed(Json config, const Json& changes);

/// Writes the config, and weights in that type.
void writeSeededModel(const Json& config, const std::string& dtype, const std::filesystem::path& folder,
                      const Progress& progress);

}  // namespace layerlane::check
