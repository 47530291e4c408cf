// Public header.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "core/base/precision.h"
#include "core/plan/machine/lane.h"

namespace layerlane {

/// Where a module's weights are kept, and where it computes.
struct Placement {
    Lane lane;
    /// A GPU lane's own GPU; otherwise the CPU, or the GPU that the weights are streamed to.
    Lane runsOn;
    /// Applies to the matrices of Linear, Conv1D and Embedding modules, where it makes them smaller.
    Precision precision = Precision::Model;
    /// Planners leave it where it is.
    bool pinned = false;

    static Placement gpu(int index) { return {Lane::gpu(index), Lane::gpu(index)}; }
    static Placement cpu(Lane runsOn = Lane::cpu()) { return {Lane::cpu(), runsOn}; }
    static Placement disk(Lane runsOn = Lane::cpu()) { return {Lane::disk(), runsOn}; }
    /// `otherwise` is where it runs unless `lane` is a GPU.
    static Placement on(Lane lane, Lane otherwise) { return {lane, lane.isGpu() ? lane : otherwise}; }

    /// With the lane and the device of `place`, and its own settings.
    Placement at(const Placement& place) const { return {place.lane, place.runsOn, precision, pinned}; }

    /// Whether the weights are fetched for each call.
    bool isStreamed() const { return lane != runsOn; }

    bool operator==(const Placement&) const = default;
};

/// Module path → placement. "" is the root, and a child's entry overrides its parent's.
class Plan {
public:
    using Entries = std::map<std::string, Placement, std::less<>>;

    Plan() = default;
    Plan(std::initializer_list<Entries::value_type> entries) : entries_(entries) {}

    const Entries& entries() const { return entries_; }

    /// The entry that applies to `path`: its own or its nearest ancestor's. Null if there is none.
    const Placement* find(std::string_view path) const;

    /// Sets one entry, leaving those of descendants in force.
    void set(const std::string& path, Placement placement) { entries_[path] = placement; }
    /// Places the whole subtree, dropping the entries that this makes redundant.
    void assign(const std::string& path, Placement placement);

    bool operator==(const Plan&) const = default;

private:
    Entries entries_;
};

}  // namespace layerlane
