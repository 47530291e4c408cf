#pragma once

#include <string>
#include <vector>

#include "core/report/advice/advice.h"

namespace layerlane {

/// Something to buy, and what it would bring.
struct Upgrade {
    /// "24 GiB more RAM".
    std::string what;
    /// As AdviceCell::speed with it.
    Speed speed;
    /// "2.1× faster", or "it would fit".
    std::string gain;

    std::string describe() const;
};

/// Those that are worth having for one cell of the advice, with the one that helps most first.
std::vector<Upgrade> findUpgrades(const AdviceRow& row, const AdviceCell& cell, const Machine& machine,
                                  Workload workload);

}  // namespace layerlane
