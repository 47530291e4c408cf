#include "core/base/precision.h"

#include "core/base/strings.h"

namespace layerlane {
namespace {

struct PrecisionNames {
    std::string_view brief;
    std::string_view full;
};

constexpr auto precisionNames = std::to_array<PrecisionNames>({{"model", "model"},
                                                               {"bf16", "bfloat16"},
                                                               {"fp16", "float16"},
                                                               {"fp8", "float8"},
                                                               {"int8", "int8"},
                                                               {"q8_0", "q8_0"},
                                                               {"q6_k", "q6_k"},
                                                               {"q5_k", "q5_k"},
                                                               {"q4_k", "q4_k"}});

}  // namespace

std::string_view nameOf(Precision precision) {
    return precisionNames.at(static_cast<size_t>(precision)).brief;
}

std::optional<Precision> parsePrecision(std::string_view text) {
    const std::string name = lowered(trimmed(text));
    for (const Precision precision : allPrecisions) {
        const PrecisionNames& names = precisionNames.at(static_cast<size_t>(precision));
        if (name == names.brief || name == names.full) return precision;
    }
    return std::nullopt;
}

std::string_view nameOf(CachePrecision precision) {
    return precision == CachePrecision::Int8 ? "int8" : "model";
}

std::optional<CachePrecision> parseCachePrecision(std::string_view text) {
    const std::optional<Precision> precision = parsePrecision(text);
    if (precision == Precision::Model) return CachePrecision::Model;
    if (precision == Precision::Int8 || precision == Precision::Q8_0) return CachePrecision::Int8;
    return std::nullopt;
}

}  // namespace layerlane
