#include "core/base/dtype.h"

#include <algorithm>
#include <array>

namespace layerlane {
namespace {

constexpr auto knownDTypes = std::to_array<DType>({
    {"float32", "F32", 32},
    {"bfloat16", "BF16", 16},
    {"float16", "F16", 16},
    {"float64", "F64", 64},
    {"complex64", "C64", 64},
    {"complex128", "C128", 128},
    {"bool", "BOOL", 8},
    {"uint8", "U8", 8},
    {"int8", "I8", 8},
    {"uint16", "U16", 16},
    {"int16", "I16", 16},
    {"uint32", "U32", 32},
    {"int32", "I32", 32},
    {"uint64", "U64", 64},
    {"int64", "I64", 64},
    {"float8_e4m3fn", "F8_E4M3", 8},
    {"float8_e5m2", "F8_E5M2", 8},
    {"float8_e8m0fnu", "F8_E8M0", 8},
    {"float8_e4m3fnuz", "F8_E4M3FNUZ", 8},
    {"float8_e5m2fnuz", "F8_E5M2FNUZ", 8},
    {"float6_e2m3", "F6_E2M3", 6},
    {"float6_e3m2", "F6_E3M2", 6},
    {"float4", "F4", 4},
});

std::optional<DType> findDType(std::string_view name, std::string_view DType::* spelling) {
    const auto found = std::ranges::find(knownDTypes, name, spelling);
    return found == knownDTypes.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

std::optional<DType> DType::named(std::string_view name) {
    return findDType(name, &DType::name);
}

std::optional<DType> DType::fromSafetensors(std::string_view name) {
    return findDType(name, &DType::safetensorsName);
}

}  // namespace layerlane
