#pragma once

#include <string>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// One way to store some modules, as a menu lists it.
struct PrecisionOffer {
    Precision precision = Precision::Model;
    /// "int8", "bf16, the model's own", or "Q4_K (gives Q5_0)" if some matrices would get another type.
    std::string label;
    int64_t bytes = 0;
    /// Whether all the modules have this precision now.
    bool isChosen = false;
};

/// The model's own precision, and each one that would make the modules smaller than that does. No module may
/// lie within another.
std::vector<PrecisionOffer> precisionOffers(const Layout& layout, const std::vector<ModuleId>& modules);

}  // namespace layerlane
