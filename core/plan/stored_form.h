#pragma once

#include <algorithm>
#include <cstdint>
#include <set>

#include "core/base/tile_sizes.h"
#include "core/plan/layout.h"

namespace layerlane {

/// How one tensor is stored and fetched under a given placement.
struct StoredForm {
    /// `tensor` must be an element of `module.tensors`, not a copy of one.
    StoredForm(const OutlineModule& module, const OutlineTensor& tensor, const Placement& placement);

    /// Whether it is the matrix that its module can use a few rows at a time; see ModuleDemands::takesRows.
    bool isMatrix = false;
    /// Whether a call fetches only some of its rows, as from an embedding table.
    bool isGathered = false;
    /// The placement's precision if the tensor is such a matrix and that makes it smaller; otherwise
    /// Precision::Model.
    Precision precision = Precision::Model;
    /// Its form on its lane: that precision's, or packed, or else its checkpoint's if it stays so.
    Encoding encoding;
    /// Its size on its lane, including any scales.
    int64_t bytes = 0;
    /// How much of that is side planes, which are read whole.
    int64_t sideBytes = 0;
    /// The size of an element of the dtype that it is computed with.
    int64_t itemBytes = 0;
    /// The bytes that reading it from the disk lane takes. This differs from `bytes` if the checkpoint has
    /// another dtype.
    int64_t diskBytes = 0;
    /// The tensor's shape as a matrix, copied from OutlineTensor.
    int64_t width = 1;
    int64_t rows = 0;

    /// The number of elements in one slice.
    int64_t sliceSize() const { return std::min(rows, sliceRows(width)) * width; }
    bool isReduced() const { return precision != Precision::Model; }
    bool isPacked() const { return encoding.codec == Codec::PackedBFloat16; }

private:
    void reduceTo(Precision wanted);
    void packIfSmaller();
};

/// The copy of a streamed tensor that stays where its module runs, and serves in its place while tokens are
/// guessed. A matrix is in 4 bits, and anything else is as it is.
struct StandIn {
    StandIn(const OutlineModule& module, const StoredForm& form, const Placement& placement);

    /// Not set if the copy has the form of the original.
    Encoding encoding;
    /// 0 if there is none.
    int64_t bytes = 0;
};

/// One slice of a tensor as its checkpoint has it, which is what is read at a time.
struct FileSlice {
    explicit FileSlice(const OutlineTensor& tensor);

    int64_t elements = 0;
    int64_t bytes = 0;
    /// The whole tensor's side planes, which are held while its slices are read.
    int64_t sideBytes = 0;
};

/// Whether a GPU multiplies so many tokens by the module's matrix as it is stored, without widening it in
/// memory.
bool decodesInRegisters(const OutlineModule& module, const StoredForm& form, double tokens);
/// Whether the rows of the module's matrix, as it is stored, belong to inputs.
bool hasRowsOfInputs(const OutlineModule& module, const StoredForm& form);

/// Whether the model has a matrix that packing would make smaller.
bool canPack(const Outline& outline);

/// The stored precisions that actually shrink some tensor of the layout. Precision::Model is never among
/// them.
std::set<Precision> precisionsInUse(const Layout& layout);

/// The size of the module's own tensors, without its children's, under that placement.
int64_t storedBytes(const OutlineModule& module, const Placement& placement);
/// The same for their stand-ins.
int64_t standInBytes(const OutlineModule& module, const Placement& placement);
int64_t standInBytes(const Layout& layout);

}  // namespace layerlane
