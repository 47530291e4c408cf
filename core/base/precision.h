// Public header.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace layerlane {

/// The type that a lane stores weight matrices in. Model means the model's own dtype. Computing is in the
/// model's dtype whichever is chosen. Float8 and Int8 have a float32 scale for each row, and the last four
/// are GGUF's types.
enum class Precision : uint8_t { Model, BFloat16, Float16, Float8, Int8, Q8_0, Q6_K, Q5_K, Q4_K };

inline constexpr std::array allPrecisions{Precision::Model,  Precision::BFloat16, Precision::Float16,
                                          Precision::Float8, Precision::Int8,     Precision::Q8_0,
                                          Precision::Q6_K,   Precision::Q5_K,     Precision::Q4_K};

/// "model", "bf16", "fp16", "fp8", "int8", "q8_0", "q6_k", "q5_k" or "q4_k".
std::string_view nameOf(Precision precision);
/// Reads those names, and also "bfloat16", "float16" and "float8". Returns nothing for other text.
std::optional<Precision> parsePrecision(std::string_view text);

/// The type that a layer's keys and values are kept in. Model means the model's own dtype. Int8 has a float16
/// scale for every 32 numbers, as GGUF's Q8_0 has.
enum class CachePrecision : uint8_t { Model, Int8 };

/// "model" or "int8".
std::string_view nameOf(CachePrecision precision);
/// Reads those names, and also "q8_0". Returns nothing for other text.
std::optional<CachePrecision> parseCachePrecision(std::string_view text);

}  // namespace layerlane
