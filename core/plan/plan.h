// Public header.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "core/base/precision.h"
#include "core/plan/machine/lane.h"

namespace layerlane {

/// How an attention module keeps its keys and values.
struct CachePlacement {
    /// Whether they stay in RAM, and the CPU attends to them, even if the module runs on a GPU.
    bool isInRam = false;
    CachePrecision precision = CachePrecision::Model;

    bool operator==(const CachePlacement&) const = default;
};

/// Where a bfloat16 matrix is kept in about 12 bits, which loses nothing. Each value includes those before
/// it.
enum class Packing : uint8_t {
    Nowhere,
    /// On the CPU lane, if only the CPU computes with it.
    OnCpu,
    /// On the CPU lane, even if it is streamed to a GPU.
    InRam,
    /// On a GPU's lane too.
    InMemory,
    /// On the disk lane too, which then reads a packed copy.
    Everywhere,
};

/// Where a module's weights are kept, and where it computes.
struct Placement {
    /// Where the weights are kept between calls.
    Lane lane;
    /// The device that computes. For a GPU lane it must be that GPU. For the CPU and disk lanes it is the
    /// CPU, or a GPU to which the weights are copied for each call. It is always on the lane's computer.
    Lane runsOn;
    /// The precision that the weights are stored in. It applies only to the matrices of Linear, Conv1D and
    /// Embedding modules, and only if it makes them smaller.
    Precision precision = Precision::Model;
    /// If true, the planners do not move the module. This has nothing to do with pinned (page-locked) memory.
    bool pinned = false;
    /// It applies only to attention modules.
    CachePlacement cache;
    /// For a module that runs on the CPU: a GPU that its matrix is streamed to for a prompt's products. It is
    /// Lane::cpu() for any other, on whichever computer.
    Lane promptOn;
    /// A Dispatcher follows this only if its options say so.
    Packing packing = Packing::OnCpu;
    /// Whether a streamed module keeps a copy of its weights in 4 bits where it runs, to guess tokens with.
    bool hasStandIn = false;

    static Placement gpu(int index) { return {Lane::gpu(index), Lane::gpu(index)}; }
    static Placement cpu(Lane runsOn = Lane::cpu()) { return {Lane::cpu().on(runsOn.host()), runsOn}; }
    static Placement disk(Lane runsOn = Lane::cpu()) { return {Lane::disk().on(runsOn.host()), runsOn}; }
    /// Keeps the weights on `lane`. The module runs there if that is a GPU, and on `otherwise` if it is not.
    /// In place of another computer's device, it takes the CPU beside the lane.
    static Placement on(Lane lane, Lane otherwise) {
        if (lane.isGpu()) return {lane, lane};
        return {lane, otherwise.host() == lane.host() ? otherwise : Lane::cpu().on(lane.host())};
    }

    Host host() const { return lane.host(); }
    /// A copy that has the same lanes of that computer.
    Placement onHost(Host other) const {
        return at({.lane = lane.on(other), .runsOn = runsOn.on(other)}).withPromptsOn(promptOn.on(other));
    }

    /// A copy that has the `lane`, `runsOn` and `promptOn` of `place`, and is otherwise the same.
    Placement at(const Placement& place) const {
        return {place.lane, place.runsOn, precision, pinned, cache, place.promptOn, packing, hasStandIn};
    }

    /// A copy whose prompts' products are done on `device`, if it runs on the CPU beside that.
    Placement withPromptsOn(Lane device) const {
        const bool isSent = runsOn.isCpu() && !device.isCpu() && device.host() == host();
        return at({.lane = lane, .runsOn = runsOn, .promptOn = isSent ? device : Lane::cpu()});
    }

    /// "GPU 0", "CPU", or "CPU, prompts GPU 0".
    std::string describeDevice() const {
        return promptOn.isGpu() ? runsOn.label() + ", prompts " + promptOn.label() : runsOn.label();
    }
    /// The lane that holds the module's cache, and attends to it.
    Lane cacheLane() const { return cache.isInRam ? Lane::cpu().on(host()) : runsOn; }
    /// Whether the weights have to be fetched from another lane for each call.
    bool isStreamed() const { return lane != runsOn; }

    bool operator==(const Placement&) const = default;
};

/// Says where a model's modules go, as a Placement for each of some module paths. An entry applies to its
/// module and all below it, unless a descendant has its own. The path "" is the whole model. A plan is not
/// checked against a model until a Layout is made from it.
class Plan {
public:
    using Entries = std::map<std::string, Placement, std::less<>>;

    Plan() = default;
    Plan(std::initializer_list<Entries::value_type> entries) : entries_(entries) {}

    const Entries& entries() const { return entries_; }

    /// The entry that applies to `path`: its own or its nearest ancestor's. Null if there is none.
    const Placement* find(std::string_view path) const;

    /// Sets the entry for `path`. Entries of its descendants stay, and still override it.
    void set(const std::string& path, Placement placement) { entries_[path] = placement; }
    /// Places `path` and everything below it alike. It removes the descendants' entries, and adds none for
    /// `path` if that inherits the same placement.
    void assign(const std::string& path, Placement placement);

    bool operator==(const Plan&) const = default;

private:
    Entries entries_;
};

}  // namespace layerlane
