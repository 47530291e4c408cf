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
    if (!isMatrix || placement.precision == Precision::Model || storesTranspose(encoding.codec)) return;

    const Encoding wanted = encodingFor(placement.precision, width);
    const int64_t scales = wanted.scales == ScaleType::None ? 0 : 4 * rows;
    if (!wanted || valueBytes(wanted, elements) + scales >= bytes) return;
    precision = placement.precision;
    encoding = wanted;
    sideBytes = scales;
    bytes = diskBytes = valueBytes(wanted, elements) + scales;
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
    return tokens <= gpuFewTokens && !module.demands.recorded && !hasRowsOfInputs(module, form);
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

}  // namespace layerlane
