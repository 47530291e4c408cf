#include "core/plan/quality/matrix_groups.h"

#include <map>

#include "core/base/strings.h"
#include "core/plan/model/adapter_summary.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

StoredForm unpackedFormOf(const OutlineModule& module, Precision precision) {
    return {module, module.tensors.front(), {.precision = precision, .packing = Packing::Nowhere}};
}

bool canBeReduced(const Outline& outline, ModuleId id) {
    const OutlineModule& module = outline[id];
    return module.needsPlace() && !isAdapterFactor(outline, id) &&
           (unpackedFormOf(module, Precision::Q4_K).isReduced() ||
            unpackedFormOf(module, Precision::Int8).isReduced());
}

std::string kindWithin(const Outline& outline, ModuleId layer, ModuleId id) {
    if (id == layer) return outline.shortName(id);
    const std::string& path = outline[id].path;
    const size_t start = outline[layer].path.size() + 1;
    if (outline[id].expert < 0) return path.substr(start);
    const ModuleId expert = outline.mixtures()[outline[id].mixture][outline[id].expert];
    return concat(outline[outline[expert].parent].path.substr(start), ".*",
                  path.substr(outline[expert].path.size()));
}

}  // namespace

int64_t MatrixGroup::bytesAs(const Outline& outline, Precision precision) const {
    int64_t bytes = 0;
    for (const ModuleId id : modules) {
        if (id == modules.front() || !outline[id].tensors.front().isTied)
            bytes += unpackedFormOf(outline[id], precision).bytes;
    }
    return bytes;
}

Encoding MatrixGroup::encodingAs(const Outline& outline, Precision precision) const {
    const StoredForm form = unpackedFormOf(outline[modules.front()], precision);
    return form.isReduced() ? form.encoding : Encoding();
}

std::vector<MatrixGroup> matrixGroupsOf(const Outline& outline) {
    std::vector<MatrixGroup> groups;
    std::map<std::string_view, size_t> byStorage;
    for (const ModuleId layer : outline.layers()) {
        if (outline[layer].demands.isDraft) continue;
        std::map<std::string, size_t> byKind;
        for (ModuleId id = layer; id < outline[layer].end; ++id) {
            if (!canBeReduced(outline, id)) continue;
            const OutlineTensor& matrix = outline[id].tensors.front();
            const std::string kind = kindWithin(outline, layer, id);
            const size_t position = matrix.isTied
                                        ? byStorage.try_emplace(matrix.storage, groups.size()).first->second
                                        : byKind.try_emplace(kind, groups.size()).first->second;
            if (position == groups.size()) {
                groups.push_back({layer, kind});
            } else if (matrix.isTied) {
                groups[position].kind += " + " + kind;
            }
            groups[position].modules.push_back(id);
        }
    }
    return groups;
}

}  // namespace layerlane
