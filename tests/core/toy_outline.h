#pragma once

#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/plan/machine/machine.h"
#include "core/plan/model/outline.h"

namespace layerlane::test {

/// A 50 MiB embedding tied to the head, and twelve layers of a 10 MiB "attn" and a 20 MiB "mlp". Each layer
/// caches 1 KiB a token. With `int8CacheBytes`, a plan may keep that in RAM, or in so many bytes.
inline Outline toyOutline(int64_t int8CacheBytes = 0) {
    std::vector<OutlineModule> modules{{.className = "Toy", .role = ModuleRole::Pipeline}};
    const auto addLeaf = [&](const std::string& path, int64_t bytes, const std::string& storage) {
        modules.push_back({.path = path, .className = "Linear"});
        modules.back().tensors = {{path + ".weight", {bytes / 4}, "float32", bytes, storage + ".weight"}};
    };
    addLeaf("embed", 50 * mebibyte, "embed");
    modules.push_back({.path = "layers", .className = "ModuleList", .role = ModuleRole::List});
    for (int index = 0; index < 12; ++index) {
        const std::string layer = concat("layers.", index);
        modules.push_back({.path = layer, .className = "Block"});
        addLeaf(layer + ".attn", 10 * mebibyte, layer + ".attn");
        modules.back().demands.cacheBytesPerToken = kibibyte;
        modules.back().demands.int8CacheBytesPerToken = int8CacheBytes;
        addLeaf(layer + ".mlp", 20 * mebibyte, layer + ".mlp");
        modules.push_back({.path = layer + ".act", .className = "ReLU"});
    }
    addLeaf("head", 50 * mebibyte, "embed");
    return Outline(std::move(modules));
}

/// Lanes with these budgets and no reserves, and a disk.
inline Machine toyMachine(const std::map<Lane, int64_t>& budgets) {
    Machine machine;
    for (const auto& [lane, budget] : budgets)
        machine.lanes.push_back(
            {.lane = lane, .capacity = budget, .budget = budget, .rates = Machine().ratesOf(lane)});
    machine.lanes.push_back(MachineLane::disk());
    return machine;
}

}  // namespace layerlane::test
