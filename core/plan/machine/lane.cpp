#include "core/plan/machine/lane.h"

#include "core/base/strings.h"

namespace layerlane {

std::optional<Lane> Lane::parse(std::string_view text) {
    std::string name = lowered(trimmed(text));
    if (name == "cpu") return cpu();
    if (name == "disk") return disk();
    if (name == "cuda") return gpu(0);
    if (name.starts_with("cuda:")) name.erase(0, 5);
    const auto index = parseInteger(name);
    if (!index || *index < 0 || *index >= mostGpus) return std::nullopt;
    return gpu(static_cast<int>(*index));
}

std::string Lane::key() const {
    return isGpu() ? concat(rank_) : lowered(label());
}

std::string Lane::label() const {
    if (isGpu()) return concat("GPU ", rank_);
    return isCpu() ? "CPU" : "Disk";
}

}  // namespace layerlane
