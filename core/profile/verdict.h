#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/json_view.h"

namespace layerlane {

/// How a plan's outputs compare with a plain run on the CPU. Differences are the largest absolute one, as a
/// share of the reference's largest absolute value.
struct Verdict {
    enum class Kind : uint8_t { Identical, WithinTolerance, Different };

    Kind kind = Kind::Identical;
    double difference = 0;
    /// 0 where the plan computes as the reference does, and must match it bit for bit.
    double tolerance = 0;
    int64_t steps = 0;
    /// The first module to finish whose output differs by more than the tolerance.
    std::optional<std::string> firstModule;
    double moduleDifference = 0;

    std::string describe() const;

    Json toJson() const;
    static Verdict fromJson(const JsonView& view);
};

}  // namespace layerlane
