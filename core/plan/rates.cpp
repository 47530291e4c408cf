#include "core/plan/rates.h"

#include <algorithm>
#include <array>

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

std::string Rates::sourceName() const {
    return std::string(rateSourceNames.at(static_cast<size_t>(source)));
}

Json Rates::toJson() const {
    return {{"source", sourceName()},
            {"bytes_per_second", bytesPerSecond},
            {"operations_per_second", operationsPerSecond},
            {"half_operations_per_second", halfOperationsPerSecond},
            {"copy_bytes_per_second", copyBytesPerSecond},
            {"call_seconds", callSeconds}};
}

Rates Rates::fromJson(const JsonView& view) {
    const auto index = std::ranges::find(rateSourceNames, view["source"].text()) - rateSourceNames.begin();
    if (index == std::ssize(rateSourceNames)) view["source"].expect("a source of rates");
    return {static_cast<Source>(index),
            readRate(view["bytes_per_second"]),
            readRate(view["operations_per_second"]),
            readRate(view["half_operations_per_second"]),
            readRate(view["copy_bytes_per_second"]),
            readRate(view["call_seconds"])};
}

}  // namespace layerlane
