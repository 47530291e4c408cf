#pragma once

#include <string>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane {

/// The outcome of one case of the GPU check.
struct CheckFinding {
    /// The number of the stage that it belongs to, from 1, and that stage's title.
    int stage = 0;
    std::string stageTitle;
    std::string name;
    bool passed = false;
    /// What was found, or what went wrong, in words.
    std::string detail;
    /// The numbers behind `detail`, by name; null if there are none.
    Json figures;
    double seconds = 0;

    Json toJson() const;
    static CheckFinding fromJson(const JsonView& view);
};

/// All that a GPU check has found.
struct CheckReport {
    std::vector<CheckFinding> findings;
    bool simulated = false;
    double seconds = 0;

    /// Gives the lines that this adds to the report as text.
    std::string add(const CheckFinding& finding);

    int64_t failures() const;
    /// A sentence or two, for a check that has ended.
    std::string conclusion() const;
    Json toJson() const;
};

}  // namespace layerlane
