#include "core/plan/stored_form.h"

#include <algorithm>
#include <set>

#include "core/base/encoding_layout.h"

namespace layerlane {

namespace {

/// Without a trip through EncodingLayout, since the planner asks very often.
int64_t valueBytes(const Encoding& encoding, int64_t elements) {
    if (encoding.codec <= Codec::NVFP4)
        return elements / blockOf(encoding.codec).weights * blockOf(encoding.codec).bytes;
    return elements * (encoding.bits > 0 ? encoding.bits : 4) / 8;
}

Packing packingNeededFor(const Placement& placement) {
    if (!placement.lane.isCpu()) return placement.lane.isGpu() ? Packing::InMemory : Packing::Everywhere;
    return placement.runsOn.isCpu() && placement.promptOn.isCpu() ? Packing::OnCpu : Packing::InRam;
}

}  // namespace

StoredForm::StoredForm(const OutlineModule& module, const OutlineTensor& tensor, const Placement& placement)
    : encoding(tensor.encoding),
      bytes(tensor.bytes),
      itemBytes(tensor.bytes / std::max<int64_t>(tensor.elements(), 1)),
      diskBytes(tensor.fileBytes > 0 ? tensor.fileBytes : tensor.bytes),
      width(tensor.width),
      rows(tensor.rows) {
    const int64_t elements = tensor.elements();
    isMatrix = module.demands.takesRows && &tensor == &module.tensors.front() && tensor.shape.size() == 2;
    isGathered = isMatrix && module.demands.gathersRows;
    if (encoding) {
        sideBytes = bytes - valueBytes(encoding, elements);
        itemBytes = tensor.dtype == "float32" ? 4 : 2;
    }
    // A matrix that is stored transposed cannot be converted a few rows at a time.
    if (!isMatrix || storesTranspose(encoding.codec)) return;
    if (placement.precision != Precision::Model) reduceTo(placement.precision);
    // The products for rows of inputs, and those of a graph, sum in another order once a matrix is encoded. A
    // table on the disk has nothing to gain.
    if (!encoding && placement.packing >= packingNeededFor(placement) && tensor.dtype == "bfloat16" &&
        !module.demands.rowsAreInputs && !module.demands.recorded && !module.isDormant &&
        !module.isInferred && !(isGathered && placement.lane.isDisk()))
        packIfSmaller();
    if (isPacked() && placement.lane.isDisk()) diskBytes = bytes;
}

void StoredForm::reduceTo(Precision wanted) {
    const Encoding reduced = encodingFor(wanted, width);
    const int64_t scales = reduced.scales == ScaleType::None ? 0 : 4 * rows;
    if (!reduced || valueBytes(reduced, rows * width) + scales >= bytes) return;
    precision = wanted;
    encoding = reduced;
    sideBytes = scales;
    bytes = diskBytes = valueBytes(reduced, rows * width) + scales;
}

void StoredForm::packIfSmaller() {
    const int64_t exceptions = 4 * packedExceptionRoom(rows * width);
    const int64_t packed = rows * packedRowBytes(width) + exceptions;
    if (!canEncode(packedEncoding, rows, width) || packed >= bytes) return;
    encoding = packedEncoding;
    sideBytes = exceptions;
    bytes = packed;
}

StandIn::StandIn(const OutlineModule& module, const StoredForm& form, const Placement& placement) {
    // Only a few rows of a table are fetched for a token, and only a few experts.
    if (!placement.hasStandIn || !placement.isStreamed() || form.isGathered || module.isRouted() ||
        module.isDormant)
        return;
    constexpr Encoding fourBits{Codec::Q4_0};
    const int64_t reduced = valueBytes(fourBits, form.rows * form.width);
    const bool shrinks = form.isMatrix && !hasRowsOfInputs(module, form) &&
                         canEncode(fourBits, form.rows, form.width) && reduced < form.bytes;
    if (shrinks) encoding = fourBits;
    bytes = shrinks ? reduced : form.bytes;
}

FileSlice::FileSlice(const OutlineTensor& tensor) {
    const Encoding& encoding = tensor.encoding;
    const int64_t all = std::max<int64_t>(tensor.elements(), 1);
    const int64_t inFile = encoding               ? valueBytes(encoding, all)
                           : tensor.fileBytes > 0 ? tensor.fileBytes
                                                  : tensor.bytes;
    const int64_t rows = encoding.codec == Codec::Gptq  ? tensor.width * encoding.bits / 32
                         : encoding.codec == Codec::Awq ? tensor.width
                                                        : tensor.rows;
    if (rows == 0) return;
    // Packed rows are sliced by their bytes.
    const bool isPacked = encoding && !isOneNumberEach(encoding.codec);
    const int64_t rowsEach = std::min(rows, sliceRows((isPacked ? inFile : all) / rows));
    elements = all / rows * rowsEach;
    bytes = inFile / rows * rowsEach;
    sideBytes = encoding ? tensor.bytes - inFile : 0;
}

bool hasRowsOfInputs(const OutlineModule& module, const StoredForm& form) {
    return module.demands.rowsAreInputs || storesTranspose(form.encoding.codec);
}

bool decodesInRegisters(const OutlineModule& module, const StoredForm& form, double tokens) {
    return tokens <= static_cast<double>(form.isPacked() ? gpuFewTokensOfSameType : gpuFewTokens) &&
           !module.demands.recorded;
}

bool canPack(const Outline& outline) {
    return std::ranges::any_of(outline.modules(), [](const OutlineModule& module) {
        return !module.tensors.empty() &&
               StoredForm(module, module.tensors.front(), Placement::cpu()).isPacked();
    });
}

std::set<Precision> precisionsInUse(const Layout& layout) {
    std::set<Precision> precisions;
    for (ModuleId id = 0; id < layout.outline().size(); ++id) {
        const OutlineModule& module = layout.outline()[id];
        for (const OutlineTensor& tensor : module.tensors)
            precisions.insert(StoredForm(module, tensor, layout[id]).precision);
    }
    precisions.erase(Precision::Model);
    return precisions;
}

int64_t storedBytes(const OutlineModule& module, const Placement& placement) {
    int64_t bytes = 0;
    for (const OutlineTensor& tensor : module.tensors) bytes += StoredForm(module, tensor, placement).bytes;
    return bytes;
}

int64_t standInBytes(const OutlineModule& module, const Placement& placement) {
    if (!placement.hasStandIn) return 0;
    int64_t bytes = 0;
    for (const OutlineTensor& tensor : module.tensors)
        bytes += StandIn(module, StoredForm(module, tensor, placement), placement).bytes;
    return bytes;
}

int64_t standInBytes(const Layout& layout) {
    int64_t bytes = 0;
    layout.forEachKind(rootModule, [&](ModuleId id, int64_t copies) {
        bytes += standInBytes(layout.outline()[id], layout[id]) * copies;
    });
    return bytes;
}

}  // namespace layerlane
