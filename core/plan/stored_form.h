#pragma once

#include <algorithm>
#include <cstdint>
#include <set>

#include "core/base/tile_sizes.h"
#include "core/plan/layout.h"

namespace layerlane {

/// What a placement makes of one of a module's tensors.
struct StoredForm {
    StoredForm(const OutlineModule& module, const OutlineTensor& tensor, const Placement& placement);

    /// Whether its module takes it by slices or by rows, and so never needs it whole.
    bool isMatrix = false;
    /// Whether only some of its rows are fetched for a call.
    bool isGathered = false;
    /// Model unless it is a matrix and the placement's precision makes it smaller.
    Precision precision = Precision::Model;
    /// On its lane, scales included.
    int64_t bytes = 0;
    /// What reading all of it from the disk lane takes, which differs if the checkpoint has another dtype.
    int64_t diskBytes = 0;
    /// The tensor's.
    int64_t width = 1;
    int64_t rows = 0;

    int64_t sliceSize() const { return std::min(rows, sliceRows(width)) * width; }
    bool isReduced() const { return precision != Precision::Model; }
};

/// Whether a GPU multiplies so many tokens by the module's matrix as it is stored, without widening it in
/// memory.
bool decodesInRegisters(const OutlineModule& module, double tokens);

/// Those that make some tensor smaller.
std::set<Precision> precisionsInUse(const Layout& layout);

/// The module's own tensors, as it is placed.
int64_t storedBytes(const OutlineModule& module, const Placement& placement);
/// Those of its whole subtree, tied ones once.
int64_t storedBytes(const Layout& layout, ModuleId id);

}  // namespace layerlane
