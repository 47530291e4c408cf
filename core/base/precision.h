// Public header.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace layerlane {

/// How a lane keeps weight matrices. Computing is in the model's dtype whatever this is. The 8-bit forms have
/// a float32 scale for each row.
enum class Precision : uint8_t { Model, BFloat16, Float16, Float8, Int8 };

inline constexpr std::array allPrecisions{Precision::Model, Precision::BFloat16, Precision::Float16,
                                          Precision::Float8, Precision::Int8};

/// "model", "bf16", "fp16", "fp8" or "int8".
std::string_view nameOf(Precision precision);
/// Also takes "bfloat16", "float16" and "float8".
std::optional<Precision> parsePrecision(std::string_view text);

constexpr bool hasRowScales(Precision precision) {
    return precision == Precision::Float8 || precision == Precision::Int8;
}

}  // namespace layerlane
