#include "core/plan/machine/lane.h"

#include "core/base/strings.h"

namespace layerlane {

std::optional<Lane> Lane::parse(std::string_view text) {
    if (const size_t slash = text.rfind('/'); slash != std::string_view::npos) {
        const std::optional<Lane> lane = parse(text.substr(slash + 1));
        const std::optional<Host> host = lane ? Host::named(trimmed(text.substr(0, slash))) : std::nullopt;
        return lane && host ? std::optional(lane->on(*host)) : std::nullopt;
    }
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
    if (!host_.isHere()) return concat(host_.name(), "/", on({}).key());
    return isGpu() ? concat(rank_) : lowered(label());
}

std::string Lane::label() const {
    if (!host_.isHere()) return concat(host_.name(), " ", on({}).label());
    if (isGpu()) return concat("GPU ", rank_);
    return isCpu() ? "CPU" : "Disk";
}

}  // namespace layerlane
