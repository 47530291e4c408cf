#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane {

struct TensorStatistics {
    static constexpr size_t bins = 48;

    std::string name;
    int64_t finite = 0;
    int64_t notANumber = 0;
    int64_t infinite = 0;
    // Of the finite values.
    double least = 0;
    double most = 0;
    double mean = 0;
    /// Equal bins from the least to the most.
    std::vector<int64_t> histogram;

    Json toJson() const {
        return {{"name", name},   {"finite", finite}, {"nan", notANumber}, {"infinite", infinite},
                {"least", least}, {"most", most},     {"mean", mean},      {"histogram", histogram}};
    }

    static TensorStatistics fromJson(const JsonView& view) {
        return {view["name"].text(),        view["finite"].integer(),    view["nan"].integer(),
                view["infinite"].integer(), view["least"].number(),      view["most"].number(),
                view["mean"].numberOr(0),   view["histogram"].integers()};
    }
};

}  // namespace layerlane
