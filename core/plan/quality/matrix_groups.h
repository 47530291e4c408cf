#pragma once

#include <string>
#include <vector>

#include "core/base/precision.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// The matrices of one kind in one layer, which a mix gives one precision. That is a single matrix, or the
/// same one of all the layer's experts, or a table with the head that is tied to it.
struct MatrixGroup {
    ModuleId layer = rootModule;
    /// "self_attn.q_proj", "mlp.experts.*.up_proj" or "lm_head".
    std::string kind;
    std::vector<ModuleId> modules;

    /// Unpacked, and with a tied matrix counted once.
    int64_t bytesAs(const Outline& outline, Precision precision) const;
    /// The type that it would really get. It is not set if that precision would not make it smaller.
    Encoding encodingAs(const Outline& outline, Precision precision) const;
};

/// Those of the model itself that some precision makes smaller, in model order.
std::vector<MatrixGroup> matrixGroupsOf(const Outline& outline);

}  // namespace layerlane
