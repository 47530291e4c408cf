#include "core/base/encoding_layout.h"

#include <algorithm>
#include <array>

#include "core/base/encoding_costs.h"
#include "core/base/enum_names.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

/// In the order of Codec's values, up to the last of GGUF's.
constexpr auto codecNames = std::to_array<std::string_view>(
    {"",      "float32", "bfloat16", "float16", "int8",   "fp8",   "Q4_0",  "Q4_1",  "Q5_0",    "Q5_1",
     "Q8_0",  "Q2_K",    "Q3_K",     "Q4_K",    "Q5_K",   "Q6_K",  "IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS",
     "IQ2_S", "IQ3_XXS", "IQ3_S",    "IQ4_NL",  "IQ4_XS", "TQ1_0", "TQ2_0", "MXFP4", "NVFP4"});
static_assert(codecNames.size() == static_cast<size_t>(Codec::NVFP4) + 1);

/// bitsandbytes quantises the scales of its nested form in runs of this many.
constexpr int64_t nestedRun = 256;

int64_t groupsIn(int64_t size, int64_t group) {
    return group > 0 ? (size + group - 1) / group : 1;
}

Plane planeOf(PlaneRole role, std::string_view name, std::string_view type, std::vector<int64_t> shape) {
    const DType dtype = DType::named(type).value_or(DType());
    int64_t bytes = dtype.bits / 8;
    for (const int64_t size : shape) bytes *= size;
    return {role, name, dtype, std::move(shape), bytes};
}

Plane valuesPlane(const Encoding& encoding, int64_t outputs, int64_t inputs) {
    const auto plane = [](std::string_view name, std::string_view type, int64_t rows, int64_t columns) {
        return planeOf(PlaneRole::Values, name, type, {rows, columns});
    };
    const BlockSize block = blockOf(encoding.codec);
    switch (encoding.codec) {
    case Codec::Float8:
        return plane("weight", "float8_e4m3fn", outputs, inputs);
    case Codec::PackedIntegers:
        return plane("weight_packed", "int32", outputs, groupsIn(inputs, 32 / encoding.bits));
    case Codec::PackedFloat4:
    case Codec::Table4:
        return plane(encoding.dialect == Dialect::CompressedTensors ? "weight_packed" : "weight", "uint8",
                     outputs, inputs / 2);
    case Codec::Gptq:
        return plane("qweight", "int32", inputs * encoding.bits / 32, outputs);
    case Codec::Awq:
        return plane("qweight", "int32", inputs, outputs * encoding.bits / 32);
    case Codec::PackedBFloat16:
        return plane("weight", "uint8", outputs, packedRowBytes(inputs));
    default:
        return isGgufBlocks(encoding.codec)
                   ? plane("weight", "uint8", outputs, inputs / block.weights * block.bytes)
                   : plane("weight", nameOf(Encoding{encoding.codec}), outputs, inputs);
    }
}

Plane scalesPlane(const Encoding& encoding, int64_t outputs, int64_t inputs) {
    // In the order of ScaleType's values.
    constexpr std::array types{"", "float32", "bfloat16", "float16", "float8_e4m3fn", "uint8", "uint8"};
    const auto plane = [&](std::string_view name, std::vector<int64_t> shape) {
        return planeOf(PlaneRole::Scales, name, types.at(static_cast<size_t>(encoding.scales)),
                       std::move(shape));
    };
    const int64_t groups = groupsIn(inputs, encoding.groupInputs);
    // Its groups run on from the end of one row into the next.
    if (encoding.codec == Codec::Table4)
        return plane("weight.absmax", {groupsIn(outputs * inputs, encoding.groupInputs)});
    if (storesTranspose(encoding.codec)) return plane("scales", {groups, outputs});
    if (encoding.dialect == Dialect::Bitsandbytes) return plane("SCB", {outputs});
    return plane(encoding.dialect == Dialect::BlockFloat8 ? "weight_scale_inv" : "weight_scale",
                 {groupsIn(outputs, encoding.groupOutputs), groups});
}

std::vector<Plane> sidePlanes(const Encoding& encoding, int64_t outputs, int64_t inputs) {
    using enum PlaneRole;
    const bool isTransposed = storesTranspose(encoding.codec);
    std::vector<Plane> planes;
    if (encoding.scales != ScaleType::None) planes.push_back(scalesPlane(encoding, outputs, inputs));
    if (encoding.hasZeros) {
        const int64_t groups = groupsIn(inputs, encoding.groupInputs);
        const int64_t words = groupsIn(outputs * encoding.bits, 32);
        planes.push_back(isTransposed ? planeOf(Zeros, "qzeros", "int32", {groups, words})
                                      : planeOf(Zeros, "weight_zero_point", "int32", {words, groups}));
    }
    if (encoding.hasGroupIndex)
        planes.push_back(planeOf(GroupIndex, isTransposed ? "g_idx" : "weight_g_idx", "int32", {inputs}));
    if (encoding.hasGlobalScale) {
        const char* name = encoding.dialect == Dialect::CompressedTensors ? "weight_global_scale"
                           : encoding.dialect == Dialect::ModelOpt        ? "weight_scale_2"
                                                                          : "scale";
        planes.push_back(planeOf(GlobalScale, name, "float32", {1}));
    }
    if (encoding == packedEncoding)
        planes.push_back(planeOf(Exceptions, "exceptions", "int32", {packedExceptionRoom(outputs * inputs)}));
    if (encoding.codec == Codec::Table4)
        planes.push_back(planeOf(Table, "weight.quant_map", "float32", {16}));
    if (encoding.scales == ScaleType::Nested) {
        planes.push_back(planeOf(OuterScales, "weight.nested_absmax", "float32",
                                 {groupsIn(planes.front().bytes, nestedRun)}));
        planes.push_back(planeOf(ScaleTable, "weight.nested_quant_map", "float32", {256}));
    }
    return planes;
}

}  // namespace

EncodingLayout::EncodingLayout(const Encoding& encoding, int64_t outputs, int64_t inputs)
    : values(valuesPlane(encoding, outputs, inputs)), sides(sidePlanes(encoding, outputs, inputs)) {
    for (Plane& plane : sides) {
        // No plane's numbers are larger than four bytes.
        plane.offset = (sideBytes + 3) / 4 * 4;
        sideBytes = plane.offset + plane.bytes;
    }
}

bool canEncode(const Encoding& encoding, int64_t outputs, int64_t inputs) {
    if (outputs < 1 || inputs < 1) return false;
    if (encoding.codec <= Codec::NVFP4) return inputs % blockOf(encoding.codec).weights == 0;
    // An exception has 24 bits for its column.
    if (encoding == packedEncoding) return inputs % blockOf(encoding.codec).weights == 0 && inputs <= 1 << 24;
    // The decoders take eight weights at a time, which must share a scale.
    if (storesTranspose(encoding.codec)) {
        return encoding.bits > 0 && outputs % 8 == 0 && outputs * encoding.bits % 32 == 0 &&
               (encoding.codec == Codec::Awq || inputs * encoding.bits % 32 == 0);
    }
    if (isMxfp4InPlanes(encoding)) return inputs % encoding.groupInputs == 0;
    return inputs % 8 == 0 && encoding.groupInputs % 8 == 0 &&
           (encoding.codec != Codec::PackedIntegers || encoding.bits > 0);
}

std::string nameOf(const Encoding& encoding) {
    std::string integers = concat("int", int{encoding.bits});
    switch (encoding.codec) {
    case Codec::PackedIntegers:
        return integers;
    case Codec::PackedFloat4:
        return encoding.scales == ScaleType::PowerOfTwo ? "MXFP4" : "NVFP4";
    case Codec::Table4:
        return "bitsandbytes 4-bit";
    case Codec::Gptq:
        return "GPTQ " + integers;
    case Codec::Awq:
        return "AWQ " + integers;
    case Codec::PackedBFloat16:
        return "bfloat16 packed";
    default:
        return std::string(codecNames.at(static_cast<size_t>(encoding.codec)));
    }
}

std::optional<Codec> codecNamed(std::string_view name) {
    const std::optional<Codec> codec = enumNamed<Codec>(codecNames, name);
    return codec == Codec::None || codec == Codec::Int8 || codec == Codec::Float8 ? std::nullopt : codec;
}

Encoding encodingFor(Precision precision, int64_t width) {
    const auto blocks = [width](Codec wanted, Codec finer) {
        return Encoding{width % blockOf(wanted).weights == 0  ? wanted
                        : width % blockOf(finer).weights == 0 ? finer
                                                              : Codec::None};
    };
    switch (precision) {
    case Precision::Model:
        break;
    case Precision::BFloat16:
        return {Codec::BFloat16};
    case Precision::Float16:
        return {Codec::Float16};
    case Precision::Float8:
        return {.codec = Codec::Float8, .scales = ScaleType::Float32};
    case Precision::Int8:
        return {.codec = Codec::Int8, .scales = ScaleType::Float32};
    case Precision::Q8_0:
        return blocks(Codec::Q8_0, Codec::Q8_0);
    case Precision::Q6_K:
        return blocks(Codec::Q6_K, Codec::Q8_0);
    case Precision::Q5_K:
        return blocks(Codec::Q5_K, Codec::Q5_1);
    case Precision::Q4_K:
        return blocks(Codec::Q4_K, Codec::Q5_0);
    }
    return {};
}

Json toJson(const Encoding& encoding) {
    return {{"codec", static_cast<int>(encoding.codec)},
            {"dialect", static_cast<int>(encoding.dialect)},
            {"scales", static_cast<int>(encoding.scales)},
            {"bits", encoding.bits},
            {"zeros", encoding.hasZeros},
            {"group_index", encoding.hasGroupIndex},
            {"global_scale", encoding.hasGlobalScale},
            {"group_outputs", encoding.groupOutputs},
            {"group_inputs", encoding.groupInputs}};
}

Encoding encodingFromJson(const JsonView& view) {
    const auto upTo = [&]<typename Type>(const char* key, Type last) {
        return static_cast<Type>(view[key].integer(0, static_cast<int64_t>(last)));
    };
    return {upTo("codec", Codec::Awq),
            upTo("dialect", Dialect::Awq),
            upTo("scales", ScaleType::Nested),
            upTo("bits", uint8_t{8}),
            view["zeros"].flag(),
            view["group_index"].flag(),
            view["global_scale"].flag(),
            upTo("group_outputs", INT32_MAX),
            upTo("group_inputs", INT32_MAX)};
}

}  // namespace layerlane
