#include <algorithm>
#include <map>

#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/exchange/renamed_map.h"
#include "core/plan/model/shards.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// Changes lanes until transformers can run them, noting each change.
class MapMender {
public:
    MapMender(const Layout& layout, std::vector<std::string>& notes)
        : planned_(layout), outline_(layout.outline()), notes_(notes), lanes_(outline_.size()) {
        for (ModuleId id = 0; id < outline_.size(); ++id) {
            lanes_[id] = layout[id].lane;
            if (outline_[id].needsPlace()) owners_.push_back(id);
        }
    }

    Json mend() {
        // A module with two tied tensors may draw others after it.
        for (bool changed = true; changed;) changed = joinTies();
        joinExperts();
        joinShards();
        // Mending a block may leave the first GPU empty, and so change where the others run.
        for (bool changed = true; changed;) changed = joinBlocks();
        if (!joined_.empty()) {
            notes_.push_back(concat(
                "transformers cannot run a block whose parts compute on different GPUs, or on another than "
                "the layer before, so all of ",
                listModules(outline_, joined_), " is offloaded. Planning for accelerate avoids this."));
        }
        keepSomethingOffDisk();
        noteWhatIsLost();

        std::vector<Placement> placements(outline_.size());
        for (ModuleId id = 0; id < outline_.size(); ++id) placements[id] = Placement::on(lanes_[id], main_);
        const Layout layout = Layout::of(outline_, std::move(placements));
        return withMainGpuFirst(outline_.naming() == Naming::Stored ? renamedDeviceMap(layout, notes_)
                                                                    : toDeviceMap(layout));
    }

private:
    Lane deviceOf(ModuleId id) const { return lanes_[id].isGpu() ? lanes_[id] : main_; }

    void findMainDevice() {
        main_ = Lane::cpu();
        for (const ModuleId id : owners_) main_ = std::min(main_, lanes_[id]);
    }

    /// On the faster lane, which holds the tensor already.
    bool joinTies() {
        std::map<std::string_view, std::vector<ModuleId>> groups;
        for (const ModuleId id : owners_) {
            for (const OutlineTensor& tensor : outline_[id].tensors) {
                if (tensor.isTied) groups[tensor.storage].push_back(id);
            }
        }
        const size_t notesBefore = notes_.size();
        for (const auto& [storage, group] : groups) {
            const auto [fastest, slowest] =
                std::ranges::minmax(group, {}, [&](ModuleId id) { return lanes_[id]; });
            const Lane lane = lanes_[fastest];
            if (lanes_[slowest] == lane) continue;
            for (const ModuleId id : group) lanes_[id] = lane;
            notes_.push_back(concat("transformers needs tied weights together, so ",
                                    listModules(outline_, group), " are on ", lane.label(), "."));
        }
        return notes_.size() > notesBefore;
    }

    /// Puts the parts of `holder` on the slowest of their lanes, where they cannot take a faster one over its
    /// budget. Returns whether any has moved.
    bool joinParts(ModuleId holder) {
        if (outline_[holder].isDormant) return false;
        const auto parts = std::ranges::subrange(std::ranges::lower_bound(owners_, holder),
                                                 std::ranges::lower_bound(owners_, outline_[holder].end));
        const auto [fastest, slowest] =
            std::ranges::minmax(parts, {}, [&](ModuleId id) { return lanes_[id]; });
        const Lane lane = lanes_[slowest];
        const bool moves = lanes_[fastest] != lane;
        for (const ModuleId id : parts) lanes_[id] = lane;
        return moves;
    }

    void joinExperts() {
        std::vector<ModuleId> joined;
        for (const std::vector<ModuleId>& experts : outline_.mixtures()) {
            const ModuleId holder = outline_[experts.front()].parent;
            if (joinParts(holder)) joined.push_back(holder);
        }
        if (joined.empty()) return;
        notes_.push_back(concat("transformers keeps a layer's experts in one tensor, so those of ",
                                listModules(outline_, joined),
                                " are all on the slowest lane that any was on."));
    }

    void joinShards() {
        std::vector<ModuleId> joined;
        for (const ModuleId id : owners_) {
            if (isShard(outline_[id]) && joinParts(outline_[id].parent))
                joined.push_back(outline_[id].parent);
        }
        if (joined.empty()) return;
        notes_.push_back(concat("transformers joins a weight's shards into one tensor, so those of ",
                                listModules(outline_, joined),
                                " are all on the slowest lane that any was on."));
    }

    /// A split block gets no hook of its own, so nothing moves its residual, nor what its parts' own code
    /// shares.
    bool runsAsItIs(ModuleId layer, const std::vector<ModuleId>& parts, Lane before, bool oneDevice) const {
        const auto sharesLane = [&](ModuleId a, ModuleId b) { return lanes_[a] == lanes_[b]; };
        if (oneDevice ||
            std::ranges::all_of(parts, [&](ModuleId part) { return sharesLane(part, parts.front()); }))
            return true;
        const auto childOf = [&](ModuleId id) {
            while (id != layer && outline_[id].parent != layer) id = outline_[id].parent;
            return id;
        };
        const auto splitsChild = [&](ModuleId a, ModuleId b) {
            return childOf(a) == childOf(b) && !sharesLane(a, b);
        };
        return std::ranges::adjacent_find(parts, splitsChild) == parts.end() &&
               std::ranges::all_of(parts, [&](ModuleId part) { return deviceOf(part) == before; });
    }

    bool joinBlocks() {
        findMainDevice();
        const bool oneDevice =
            std::ranges::all_of(owners_, [&](ModuleId id) { return deviceOf(id) == main_; });
        const size_t joinedBefore = joined_.size();
        Lane before = deviceOf(owners_.front());
        for (const ModuleId layer : outline_.layers()) {
            const std::vector<ModuleId> parts(std::ranges::lower_bound(owners_, layer),
                                              std::ranges::lower_bound(owners_, outline_[layer].end));
            if (!runsAsItIs(layer, parts, before, oneDevice)) {
                // Off the GPUs, where it cannot take a card over its budget.
                Lane lane = Lane::cpu();
                for (const ModuleId part : parts) lane = std::max(lane, lanes_[part]);
                for (const ModuleId part : parts) lanes_[part] = lane;
                joined_.push_back(layer);
            }
            // A second table's rows are added where the first's are.
            if (!outline_[layer].demands.gathersRows) before = deviceOf(parts.front());
        }
        return joined_.size() > joinedBefore;
    }

    void keepSomethingOffDisk() {
        if (!std::ranges::all_of(owners_, [&](ModuleId id) { return lanes_[id].isDisk(); })) return;
        const ModuleId smallest = std::ranges::min(outline_.layers(), {}, [&](ModuleId id) {
            return std::pair(!outline_[id].tensors.empty() && outline_[id].tensors.front().isTied,
                             outline_[id].bytes);
        });
        std::fill(lanes_.begin() + static_cast<ptrdiff_t>(smallest),
                  lanes_.begin() + static_cast<ptrdiff_t>(outline_[smallest].end), Lane::cpu());
        notes_.push_back(concat("transformers refuses a map that is all on disk, so ",
                                describePath(outline_[smallest].path), " is on the CPU."));
    }

    void noteWhatIsLost() {
        std::vector<ModuleId> elsewhere;
        int64_t largest = 0;
        for (const ModuleId id : owners_) {
            if (lanes_[id].isGpu()) continue;
            largest = std::max(largest, outline_[id].bytes);
            if (!planned_[id].lane.isGpu() && planned_[id].runsOn != main_) elsewhere.push_back(id);
        }
        if (!elsewhere.empty()) {
            notes_.push_back(concat("A device map cannot say where offloaded modules run. accelerate runs ",
                                    listModules(outline_, elsewhere), " on ",
                                    main_.isGpu()
                                        ? concat(main_.label(), ", which needs room for their KV cache and ",
                                                 formatBytes(largest), " of weights.")
                                        : "the CPU."));
        }
        const auto isOffloadedBitsandbytes = [&](ModuleId id) {
            const std::vector<OutlineTensor>& tensors = outline_[id].tensors;
            return !tensors.empty() && tensors.front().encoding.dialect == Dialect::Bitsandbytes &&
                   !lanes_[id].isGpu();
        };
        if (main_.isGpu() && std::ranges::any_of(owners_, isOffloadedBitsandbytes))
            notes_.emplace_back(
                "transformers offloads bitsandbytes' weights only with llm_int8_enable_fp32_cpu_offload.");
        if (!outline_.dormantParts().empty())
            notes_.push_back(concat("Text does not need ", listModules(outline_, outline_.dormantParts()),
                                    ", which the map leaves on the disk."));
        if (!precisionsInUse(planned_).empty())
            notes_.emplace_back(
                "A device map has no stored precision, so those weights will take their full size.");
    }

    /// accelerate runs offloaded modules on the first GPU in the map, or in some versions on the lowest.
    Json withMainGpuFirst(const Json& map) const {
        Json ordered = Json::object();
        for (const bool first : {true, false}) {
            for (const auto& [key, lane] : map.items()) {
                if ((!main_.isGpu() || lane == main_.gpuIndex()) == first) appendMember(ordered, key, lane);
            }
        }
        return ordered;
    }

    const Layout& planned_;
    const Outline& outline_;
    std::vector<std::string>& notes_;
    std::vector<Lane> lanes_;
    /// The modules that have tensors of their own, in order.
    std::vector<ModuleId> owners_;
    std::vector<ModuleId> joined_;
    /// Where accelerate runs what is offloaded.
    Lane main_;
};

}  // namespace

Json transformersDeviceMap(const Layout& layout, std::vector<std::string>& notes) {
    return MapMender(layout, notes).mend();
}

}  // namespace layerlane
