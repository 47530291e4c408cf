#include "core/plan/stored_summary.h"

#include <algorithm>

#include "core/base/encoding_layout.h"
#include "core/base/strings.h"
#include "core/plan/stored_form.h"

namespace layerlane {

std::string typeName(const Encoding& encoding, std::string_view dtype) {
    std::string name = encoding ? nameOf(encoding) : std::string(dtype);
    if (name.starts_with("bfloat")) return "bf" + name.substr(6);
    if (name.starts_with("float")) return "fp" + name.substr(5);
    return name;
}

std::string typeName(Precision precision) {
    return typeName(encodingFor(precision, blockOf(Codec::Q4_K).weights), "");
}

StoredSummary::StoredSummary(const Layout& layout, ModuleId id) {
    for (ModuleId part = id; part < layout.outline()[id].end; ++part)
        add(layout.outline()[part], layout[part]);
}

void StoredSummary::add(const OutlineModule& module, const Placement& placement) {
    for (const OutlineTensor& tensor : module.tensors) {
        const StoredForm form(module, tensor, placement);
        const Share share{form.encoding, tensor.dtype, tensor.shape.size() < 2, form.bytes};
        if (tensor.isTied) {
            tied_.try_emplace({tensor.storage, typeName(share.encoding, share.dtype)}, share);
        } else {
            addShare(untied_, share);
        }
    }
}

void StoredSummary::add(const StoredSummary& other) {
    for (const Share& share : other.untied_) addShare(untied_, share);
    tied_.insert(other.tied_.begin(), other.tied_.end());
}

void StoredSummary::addShare(std::vector<Share>& shares, const Share& share) {
    // Names are slow to make, and these are the fields that they depend on.
    const auto alike = std::ranges::find_if(shares, [&](const Share& other) {
        return other.encoding.codec == share.encoding.codec && other.encoding.bits == share.encoding.bits &&
               other.encoding.scales == share.encoding.scales && other.isVector == share.isVector &&
               other.dtype == share.dtype;
    });
    if (alike == shares.end()) {
        shares.push_back(share);
    } else {
        alike->bytes += share.bytes;
    }
}

std::vector<StoredSummary::Share> StoredSummary::allShares() const {
    std::vector<Share> shares = untied_;
    for (const auto& [names, share] : tied_) addShare(shares, share);
    return shares;
}

int64_t StoredSummary::bytes() const {
    int64_t total = 0;
    for (const Share& share : untied_) total += share.bytes;
    for (const auto& [names, share] : tied_) total += share.bytes;
    return total;
}

std::vector<std::string> StoredSummary::types() const {
    const std::vector<Share> shares = allShares();
    const bool onlyVectors = std::ranges::all_of(shares, &Share::isVector);
    std::map<std::string, int64_t> sizes;
    for (const Share& share : shares) {
        if (onlyVectors || !share.isVector) sizes[typeName(share.encoding, share.dtype)] += share.bytes;
    }
    std::vector<std::string> names;
    names.reserve(sizes.size());
    for (const auto& [name, size] : sizes) names.push_back(name);
    std::ranges::sort(names, {}, [&](const std::string& name) { return std::pair(-sizes.at(name), name); });
    return names;
}

std::string StoredSummary::briefTypes() const {
    const std::vector<std::string> names = types();
    return names.size() <= 2 ? join(names, ", ") : concat(names[0], ", ", names[1], " +", names.size() - 2);
}

StoredSummary StoredSummaries::of(const Layout& layout, ModuleId id) const {
    constexpr ModuleId largeSubtree = 64;
    const OutlineModule& module = layout.outline()[id];
    if (module.end - id < largeSubtree) return {layout, id};
    if (const auto known = kept_.find(id); known != kept_.end()) return known->second;
    StoredSummary summary;
    summary.add(module, layout[id]);
    for (const ModuleId child : module.children) summary.add(of(layout, child));
    return kept_[id] = std::move(summary);
}

}  // namespace layerlane
