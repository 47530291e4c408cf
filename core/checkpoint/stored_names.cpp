#include "core/checkpoint/stored_names.h"

#include <algorithm>
#include <ranges>

#include "core/base/module_path.h"

namespace layerlane {
namespace {

size_t findSegments(const std::string& name, const std::string& segments) {
    return concat(".", name, ".").find(concat(".", segments, "."));
}

void replaceSegments(std::string& name, const std::string& from, const std::string& to) {
    if (name.find(from) == std::string::npos) return;
    if (const size_t at = findSegments(name, from); at != std::string::npos)
        name.replace(at, from.size(), to);
}

bool replaceStart(std::string& name, const std::string& from, const std::string& to) {
    if (!isWithin(name, from)) return false;
    name.replace(0, from.size(), to);
    return true;
}

/// `joined` is [experts, parts × rows, …], and `parts` are the tensors' names within an expert.
void addEachExpert(TensorIndex& tensors, std::string_view holder, const TensorLocation& joined,
                   const std::vector<std::string>& parts) {
    const int64_t count = joined.shape[0] * std::ssize(parts);
    std::vector<int64_t> shape(joined.shape.begin() + 1, joined.shape.end());
    shape[0] /= std::ssize(parts);
    // A row of blocks is a row of their bytes.
    if (shape.size() == 3) shape = {shape[0], shape[1] * shape[2]};
    for (int64_t piece = 0; piece < count; ++piece) {
        const int64_t bytes = joined.bytes / count;
        addTensor(tensors, concat(holder, ".", piece / std::ssize(parts), ".", parts[piece % parts.size()]),
                  {joined.dtype, shape, joined.file, joined.offset + piece * bytes, bytes, joined.encoding});
    }
}

/// What each expert has of the tensor; nothing if that does not hold a layer's experts.
std::vector<std::string> partsOfExpert(const std::string& name, const TensorLocation& tensor,
                                       StoredNames::Experts experts) {
    using enum StoredNames::Experts;
    if (experts == Whole || tensor.bytes == 0 || !parentPath(name).ends_with(".experts")) return {};
    const std::string last(lastSegment(name));
    if (experts == JoinedAndSavedWhole) {
        const std::string projection = last.substr(0, last.rfind('_'));
        if (tensor.shape.size() == 2 && last.ends_with("_proj_bias")) return {projection + ".bias"};
        // The two planes of MXFP4.
        if (tensor.shape.size() == 4 && last.ends_with("_proj_blocks")) return {projection + ".weight"};
        if (tensor.shape.size() == 3 && last.ends_with("_proj_scales")) return {projection + ".weight_scale"};
    }
    if (tensor.shape.size() != 3 || !last.ends_with("_proj")) return {};
    if (last != "gate_up_proj" || experts == JoinedAndSavedWhole) return {last + ".weight"};
    if (tensor.shape[1] % 2 != 0) return {};
    return {"gate_proj.weight", "up_proj.weight"};
}

}  // namespace

TensorIndex StoredNames::atRunTime(const TensorIndex& stored) const {
    TensorIndex tensors;
    for (const auto& [original, tensor] : stored) {
        std::string name = original;
        if (std::ranges::any_of(unused, [&](const std::string& part) {
                return findSegments(name, part) != std::string::npos;
            }))
            continue;
        for (const auto& [from, to] : renames) replaceSegments(name, from, to);
        for (const auto& [from, to] : starts) {
            if (replaceStart(name, from, to)) break;
        }
        // TensorFlow's names, which the first BERTs kept.
        replaceSegments(name, "LayerNorm.gamma", "LayerNorm.weight");
        replaceSegments(name, "LayerNorm.beta", "LayerNorm.bias");
        if (const std::vector<std::string> parts = partsOfExpert(name, tensor, experts); !parts.empty()) {
            addEachExpert(tensors, parentPath(name), tensor, parts);
        } else {
            addTensor(tensors, std::move(name), tensor);
        }
    }
    return tensors;
}

std::string StoredNames::asStored(std::string name) const {
    for (const auto& [from, to] : starts) {
        if (replaceStart(name, to, from)) break;
    }
    for (const auto& [from, to] : std::views::reverse(renames)) replaceSegments(name, to, from);
    return name;
}

TensorIndex::const_iterator findStored(const TensorIndex& index, const std::string& name,
                                       const std::string& basePrefix) {
    const auto exact = index.find(name);
    if (exact != index.end() || basePrefix.empty()) return exact;
    return index.find(withPrefixToggled(name, basePrefix));
}

std::string withPrefixToggled(const std::string& name, const std::string& basePrefix) {
    return name.starts_with(basePrefix + ".") ? name.substr(basePrefix.size() + 1)
                                              : joinPath(basePrefix, name);
}

}  // namespace layerlane
