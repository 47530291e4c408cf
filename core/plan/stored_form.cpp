#include "core/plan/stored_form.h"

#include <algorithm>
#include <set>

namespace layerlane {

StoredForm::StoredForm(const OutlineModule& module, const OutlineTensor& tensor, const Placement& placement)
    : bytes(tensor.bytes),
      diskBytes(tensor.fileBytes > 0 ? tensor.fileBytes : tensor.bytes),
      width(tensor.width),
      rows(tensor.rows) {
    const int64_t elements = tensor.elements();
    isMatrix = module.demands.takesRows && &tensor == &module.tensors.front() && tensor.shape.size() == 2;
    isGathered = isMatrix && module.demands.gathersRows;
    if (!isMatrix || placement.precision == Precision::Model) return;

    const int64_t reduced = hasRowScales(placement.precision) ? elements + 4 * rows : 2 * elements;
    if (reduced >= bytes) return;
    precision = placement.precision;
    bytes = diskBytes = reduced;
}

bool decodesInRegisters(const OutlineModule& module, double tokens) {
    // The kernel takes matrices whose rows are outputs, which a Conv1D's are not.
    return tokens <= gpuFewTokens && !module.demands.recorded && module.className != "Conv1D";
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

int64_t storedBytes(const Layout& layout, ModuleId id) {
    const Outline& outline = layout.outline();
    std::set<std::string_view> counted;
    int64_t bytes = 0;
    for (ModuleId part = id; part < outline[id].end; ++part) {
        for (const OutlineTensor& tensor : outline[part].tensors) {
            if (!tensor.isTied || counted.insert(tensor.storage).second)
                bytes += StoredForm(outline[part], tensor, layout[part]).bytes;
        }
    }
    return bytes;
}

}  // namespace layerlane
