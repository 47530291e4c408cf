#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace layerlane {

/// An element type that a checkpoint can hold.
struct DType {
    std::string_view name;  ///< As PyTorch and NumPy spell it.
    std::string_view safetensorsName;
    /// The size of one element. It is 0 for GGUF's types that are packed in blocks.
    int bits = 0;

    bool operator==(const DType&) const = default;

    /// Whether models compute in it: float32, bfloat16 or float16.
    bool isComputeType() const { return name == "float32" || name == "bfloat16" || name == "float16"; }
    /// Whether it is one of those, or float64.
    bool isWideFloat() const { return isComputeType() || name == "float64"; }

    /// The type with that `name`, or nothing if it is unknown.
    static std::optional<DType> named(std::string_view name);
    /// The type with that `safetensorsName`, or nothing if it is unknown.
    static std::optional<DType> fromSafetensors(std::string_view name);
};

}  // namespace layerlane
