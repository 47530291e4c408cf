// Public header.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace layerlane {

/// The type that a lane stores weight matrices in. Model means the model's own dtype. Computing is in the
/// model's dtype whichever is chosen. The 8-bit forms have a float32 scale for each row.
enum class Precision : uint8_t { Model, BFloat16, Float16, Float8, Int8 };

inline constexpr std::array allPrecisions{Precision::Model, Precision::BFloat16, Precision::Float16,
                                          Precision::Float8, Precision::Int8};

/// "model", "bf16", "fp16", "fp8" or "int8".
std::string_view nameOf(Precision precision);
/// Reads those names, and also "bfloat16", "float16" and "float8". Returns nothing for other text.
std::optional<Precision> parsePrecision(std::string_view text);

constexpr bool hasRowScales(Precision precision) {
    return precision == Precision::Float8 || precision == Precision::Int8;
}

}  // namespace layerlane
