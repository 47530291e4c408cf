#include "core/plan/machine/rates.h"

#include <algorithm>
#include <array>

#include "core/base/enum_names.h"

namespace layerlane {
namespace {

constexpr std::array<std::string_view, 5> rateSourceNames{"typical", "datasheet", "described", "measured",
                                                          "refined"};

}  // namespace

double readRate(const JsonView& view) {
    const double rate = view.number();
    const bool isUsable = rate >= 1e-9 && rate <= 1e20;
    if (!isUsable) view.expect("a number above 0");
    return rate;
}

double Rates::readingRate(int64_t ring) const {
    const double depth = static_cast<double>(ring - shallowRing) / (deepRing - shallowRing);
    return bytesPerSecond * (shallowShare + (1 - shallowShare) * std::clamp(depth, 0.0, 1.0));
}

std::string Rates::sourceName() const {
    return std::string(rateSourceNames.at(static_cast<size_t>(source)));
}

Json Rates::toJson() const {
    return {{"source", sourceName()},
            {"bytes_per_second", bytesPerSecond},
            {"operations_per_second", operationsPerSecond},
            {"half_operations_per_second", halfOperationsPerSecond},
            {"copy_bytes_per_second", copyBytesPerSecond},
            {"call_seconds", callSeconds},
            {"contention", contention},
            {"shallow_share", shallowShare},
            {"bfloat16_share", bfloat16Share}};
}

Rates::Source readRateSource(const JsonView& view) {
    const auto source = enumNamed<Rates::Source>(rateSourceNames, view.text());
    if (!source) view.expect("a source of rates");
    return *source;
}

Rates Rates::fromJson(const JsonView& view) {
    return {readRateSource(view["source"]),
            readRate(view["bytes_per_second"]),
            readRate(view["operations_per_second"]),
            readRate(view["half_operations_per_second"]),
            readRate(view["copy_bytes_per_second"]),
            readRate(view["call_seconds"]),
            1,
            1,
            std::clamp(view["contention"].number(), 0.0, 1.0),
            readRate(view["shallow_share"]),
            readRate(view["bfloat16_share"])};
}

}  // namespace layerlane
