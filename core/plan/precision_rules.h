#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// Stored precisions as a flag gives them: "int8", or "model.layers=int8,lm_head=bf16,disk=fp8". Later rules
/// override earlier ones.
class PrecisionRules {
public:
    PrecisionRules() = default;
    /// Throws InputError.
    PrecisionRules(const std::string& text, const Outline& outline);

    Plan applyTo(Plan plan, const Outline& outline) const;
    /// What they make of a module that is placed so.
    Placement applyTo(Placement placement, ModuleId id) const;
    bool dependOnLanes() const;

private:
    struct Rule {
        ModuleId module = rootModule;
        ModuleId end = 0;
        std::optional<Lane> lane;
        Precision precision = Precision::Model;
    };

    std::vector<Rule> rules_;
};

}  // namespace layerlane
