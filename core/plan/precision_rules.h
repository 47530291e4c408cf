#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/host_share.h"

namespace layerlane {

/// For a message that says what may be given.
constexpr const char* precisionChoices = "model, bf16, fp16, fp8, int8, q8_0, q6_k, q5_k or q4_k";

/// Stored precisions as a flag gives them: "int8", or "model.layers=int8,lm_head=bf16,disk=fp8". Later rules
/// override earlier ones.
class PrecisionRules {
public:
    PrecisionRules() = default;
    /// Throws InputError for an unknown precision, module or lane.
    PrecisionRules(const std::string& text, const Outline& outline);

    /// Returns `plan` with the rules' precisions set.
    Plan applyTo(Plan plan, const Outline& outline) const;
    /// Returns `placement` with the precision that the rules give module `id` when it is on that lane.
    Placement applyTo(Placement placement, ModuleId id) const;
    /// Whether any rule names a lane, so that a module's size depends on where it is placed.
    bool dependOnLanes() const;
    /// The rules for one computer's modules, under their ids in its share.
    PrecisionRules narrowedTo(const HostShare& share) const;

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
