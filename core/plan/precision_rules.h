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
    /// The same, less the rules for lanes, which mean nothing until the model is placed.
    Plan applyBeforePlanning(Plan plan, const Outline& outline) const;

private:
    struct Rule {
        ModuleId module = rootModule;
        std::optional<Lane> lane;
        Precision precision = Precision::Model;
    };

    std::vector<Rule> rules_;
};

}  // namespace layerlane
