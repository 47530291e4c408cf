#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/encoding.h"
#include "core/base/json_view.h"
#include "core/base/precision.h"

// What an encoding is called, and which tensors of which sizes make up a matrix in it.
namespace layerlane {

/// One of the tensors that make up an encoded matrix.
struct Plane {
    PlaneRole role = PlaneRole::Values;
    /// Its name in a safetensors checkpoint, below the module's path.
    std::string_view name;
    DType dtype;
    std::vector<int64_t> shape;
    int64_t bytes = 0;
    /// In memory, the side planes share one buffer. This is where it starts in that.
    int64_t offset = 0;
};

/// The planes of a matrix of [outputs, inputs]. An embedding's outputs are its tokens.
struct EncodingLayout {
    /// The shape must be one that canEncode() accepts.
    EncodingLayout(const Encoding& encoding, int64_t outputs, int64_t inputs);

    /// Always has two dimensions. It is read in slices of its rows.
    Plane values;
    /// The rest, which are small and are read whole.
    std::vector<Plane> sides;
    /// The size of the buffer that holds them.
    int64_t sideBytes = 0;

    int64_t bytes() const { return values.bytes + sideBytes; }
};

/// Whether a matrix of this shape divides into the encoding's blocks, words and groups.
bool canEncode(const Encoding& encoding, int64_t outputs, int64_t inputs);

/// What users call it, such as "Q4_K", "int8" or "GPTQ int4". Empty if it is not encoded.
std::string nameOf(const Encoding& encoding);
/// The codec of one of GGUF's block types, or of "float32", "bfloat16" or "float16".
std::optional<Codec> codecNamed(std::string_view name);

/// How a stored precision encodes a matrix with rows of this width. As in llama.cpp, rows that do not divide
/// into a type's blocks of 256 get a finer type with blocks of 32. Not encoded if neither fits.
Encoding encodingFor(Precision precision, int64_t width);

Json toJson(const Encoding& encoding);
Encoding encodingFromJson(const JsonView& view);

}  // namespace layerlane
