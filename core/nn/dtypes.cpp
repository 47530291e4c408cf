#include "core/nn/dtypes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

using NamedType = std::pair<std::string_view, c10::ScalarType>;

constexpr auto scalarTypes = std::to_array<NamedType>({
    {"float32", c10::kFloat},
    {"bfloat16", c10::kBFloat16},
    {"float16", c10::kHalf},
    {"float64", c10::kDouble},
    {"complex64", c10::kComplexFloat},
    {"complex128", c10::kComplexDouble},
    {"bool", c10::kBool},
    {"uint8", c10::kByte},
    {"int8", c10::kChar},
    {"uint16", c10::kUInt16},
    {"int16", c10::kShort},
    {"uint32", c10::kUInt32},
    {"int32", c10::kInt},
    {"uint64", c10::kUInt64},
    {"int64", c10::kLong},
    {"float8_e4m3fn", c10::kFloat8_e4m3fn},
    {"float8_e5m2", c10::kFloat8_e5m2},
    {"float8_e8m0fnu", c10::kFloat8_e8m0fnu},
    {"float8_e4m3fnuz", c10::kFloat8_e4m3fnuz},
    {"float8_e5m2fnuz", c10::kFloat8_e5m2fnuz},
});

}  // namespace

c10::ScalarType toScalarType(const DType& dtype) {
    const auto found = std::ranges::find(scalarTypes, dtype.name, &NamedType::first);
    if (found == scalarTypes.end())
        throw InputError(concat("Tensors of type ", dtype.name, " cannot be loaded."));
    return found->second;
}

DType toDType(c10::ScalarType type) {
    const auto found = std::ranges::find(scalarTypes, type, &NamedType::second);
    const auto dtype = found == scalarTypes.end() ? std::nullopt : DType::named(found->first);
    if (!dtype) throw InputError(concat("Tensors of type ", c10::toString(type), " cannot be stored."));
    return *dtype;
}

}  // namespace layerlane
