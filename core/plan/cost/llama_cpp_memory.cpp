#include "core/plan/cost/llama_cpp_memory.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/plan/cost/attention_memory.h"
#include "core/plan/cost/working_memory.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// llama.cpp gives a cache room for a multiple of so many tokens.
constexpr int64_t cellsInGroup = 256;

int64_t inWholeGroups(int64_t cells) {
    return (cells + cellsInGroup - 1) / cellsInGroup * cellsInGroup;
}

/// For these families llama.cpp keeps every token, whatever window the model has.
bool llamaCppIgnoresWindows(const std::string& className) {
    constexpr auto families = std::to_array<std::string_view>(
        {"Mistral", "Ministral", "Mixtral", "Phi3", "Qwen2", "Qwen3", "SmolLM3", "Starcoder2"});
    return std::ranges::any_of(families,
                               [&](std::string_view family) { return className.starts_with(family); });
}

Lane cardOrCpu(const Placement& placement) {
    return placement.lane.isGpu() ? placement.lane : Lane::cpu();
}

/// How many numbers the widest product of a block's part gives for one token. Those of all the experts that a
/// token is sent to are held together.
double widestOutputOf(const Outline& outline, ModuleId part) {
    const OutlineModule& module = outline[part];
    if (module.demands.holdsExperts && !module.children.empty()) {
        const ModuleId first = module.children.front();
        double widest = 0;
        for (ModuleId id = first; id < outline[first].end; ++id)
            widest = std::max(widest, widestOutputOf(outline, id));
        return widest * outline[first].calls.share * static_cast<double>(module.children.size());
    }
    if (module.tensors.empty() || module.demands.gathersRows) return 0;
    const std::vector<int64_t>& shape = module.tensors.front().shape;
    if (module.demands.stacksExperts && shape.size() > 2)
        return static_cast<double>(shape[0]) * static_cast<double>(shape[1]) * module.calls.share;
    return shape.size() == 2 ? static_cast<double>(shape[module.demands.rowsAreInputs ? 1 : 0]) : 0;
}

}  // namespace

std::vector<Lane> llamaCppDevices(const Layout& layout, const LlamaCppLayers& layers) {
    std::vector<Lane> devices;
    for (const LlamaCppLayers::Block& block : layers.blocks) {
        const Lane own = cardOrCpu(layout[block.attention]);
        const bool startsRun = own.isGpu() && std::ranges::count(devices, own) == 0;
        devices.push_back(startsRun || devices.empty() ? own : devices.back());
    }
    return devices;
}

bool separatesExperts(const Layout& layout, ModuleId holder) {
    const Outline& outline = layout.outline();
    const std::vector<ModuleId>& experts = outline[holder].children;
    if (layout.isUniform(holder) || experts.empty()) return false;
    const size_t parts = outline[experts.front()].end - experts.front();
    for (ModuleId id = experts.front() + parts; id < outline[holder].end; ++id) {
        if (!outline[id].tensors.empty() && cardOrCpu(layout[id]) != cardOrCpu(layout[id - parts]))
            return true;
    }
    return false;
}

LlamaCppMemory::LlamaCppMemory(const Outline& outline, const RunShape& shape)
    : outline_(outline),
      layers_(outline),
      sequences_(shape.batch),
      cells_(inWholeGroups(shape.context())),
      passTokens_(std::min(shape.chunkTokens > 0 ? shape.chunkTokens : RunShape::usualChunk,
                           boundedProduct(shape.batch, shape.context()))),
      capsWindows_(!llamaCppIgnoresWindows(outline[rootModule].className)) {
    measureActivations();
}

void LlamaCppMemory::measureActivations() {
    int64_t hidden = 0;
    int64_t vocabulary = 0;
    for (const ModuleId id : layers_.others) {
        if (!outline_[id].demands.makesLogits) continue;
        vocabulary = outline_[id].tensors.front().rows;
        hidden = outline_[id].tensors.front().width;
    }
    double widest = 0;
    std::set<int64_t> maskedCells;
    for (const LlamaCppLayers::Block& block : layers_.blocks) {
        for (const ModuleId part : block.parts) {
            widest = std::max(widest, widestOutputOf(outline_, part));
            if (outline_[part].demands.cacheBytesPerToken > 0) maskedCells.insert(cellsOf(outline_[part]));
        }
        largestCache_ = std::max(largestCache_, cacheOf(block, CachePrecision::Model));
    }
    // It computes in float32, and leaves room for every token of a pass to have logits.
    activations_ =
        boundedProduct(4, passTokens_, 4 * (static_cast<int64_t>(std::min(widest, 1e12)) + hidden));
    logits_ = boundedProduct(4, passTokens_, vocabulary + 4 * hidden);
    // A mask is made in float32, and copied in 16 bits.
    for (const int64_t cells : maskedCells) masks_ += boundedProduct(6, passTokens_, cells);
}

int64_t LlamaCppMemory::cellsOf(const OutlineModule& module) const {
    const int64_t window = capsWindows_ ? module.demands.cacheWindow : 0;
    return inWholeGroups(cacheRoom(cells_, window, passTokens_));
}

/// What the module caches for one token, in the 16 bits that llama.cpp keeps it in.
int64_t LlamaCppMemory::sixteenBitBytesOf(const OutlineModule& module) const {
    int64_t itemBytes = module.demands.heads.itemBytes;
    if (outline_.naming() == Naming::RunTime && !layers_.others.empty())
        itemBytes = outline_[layers_.others.front()].tensors.front().dtype == "float32" ? 4 : 2;
    return module.demands.cacheBytesPerToken * 2 / std::max<int64_t>(itemBytes, 1);
}

int64_t LlamaCppMemory::cacheOf(const LlamaCppLayers::Block& block, CachePrecision precision) const {
    int64_t bytes = 0;
    for (const ModuleId part : block.parts) {
        const OutlineModule& module = outline_[part];
        if (!module.demands.keepsState() || !module.calls.repeats) continue;
        const int64_t cache = boundedProduct(sixteenBitBytesOf(module), sequences_, cellsOf(module));
        // Q8_0 takes 34 bytes for 32 numbers.
        bytes += precision == CachePrecision::Int8 ? cache * 17 / 32 : cache;
        bytes += boundedProduct(module.demands.stateBytes - module.demands.rewindBytes, sequences_);
    }
    return bytes;
}

int64_t LlamaCppMemory::workingOn(const MachineLane& card, const CardDuties& duties) const {
    // One tensor may be on its way while the last is in use, and a cache in 8 bits is widened a block at a
    // time.
    const int64_t inBlock = activations_ + 2 * duties.largestBorrowed +
                            (duties.cache == CachePrecision::Int8 ? largestCache_ : 0);
    const int64_t inHead = duties.makesLogits || duties.borrowedHead > 0 ? logits_ + duties.borrowedHead : 0;
    return masks_ + std::max(inBlock, inHead) + card.workspace;
}

int64_t LlamaCppMemory::largestTensorOf(ModuleId part, const Placement& placement) const {
    const OutlineModule& module = outline_[part];
    if (module.demands.gathersRows) return 0;
    if (!module.demands.holdsExperts || module.children.empty()) return storedBytes(module, placement);
    int64_t largest = 0;
    for (ModuleId id = module.children.front(); id < outline_[module.children.front()].end; ++id)
        largest = std::max(largest, storedBytes(outline_[id], placement));
    return largest * std::ssize(module.children);
}

void LlamaCppMemory::addWeights(const Layout& layout, std::map<Lane, LaneUse>& uses,
                                CardDuties& duties) const {
    std::set<std::pair<Lane, std::string_view>> tiesCounted;
    const auto add = [&](ModuleId id, int64_t copies, bool mayBeOnCard) {
        const Lane lane = layout[id].lane.isGpu() && !mayBeOnCard ? Lane::cpu() : layout[id].lane;
        for (const OutlineTensor& tensor : outline_[id].tensors) {
            if (!tensor.isTied || tiesCounted.emplace(lane, tensor.storage).second)
                uses[lane].weights += StoredForm(outline_[id], tensor, layout[id]).bytes * copies;
        }
    };
    for (const ModuleId id : layers_.others) {
        add(id, 1, true);
        if (outline_[id].demands.makesLogits && !layout[id].lane.isGpu())
            duties.borrowedHead = storedBytes(outline_[id], layout[id]);
    }
    for (const LlamaCppLayers::Block& block : layers_.blocks) {
        for (const ModuleId part : block.parts) {
            bool isOnCard = layout[part].lane.isGpu();
            if (outline_[part].demands.holdsExperts) {
                const bool isWhole = !separatesExperts(layout, part);
                layout.forEachKind(part, [&](ModuleId id, int64_t copies) {
                    add(id, copies, isWhole);
                    isOnCard = isOnCard && isWhole && layout[id].lane.isGpu();
                });
            } else {
                add(part, 1, true);
            }
            if (!isOnCard)
                duties.largestBorrowed =
                    std::max(duties.largestBorrowed, largestTensorOf(part, layout[part]));
        }
    }
}

std::map<Lane, LaneUse> LlamaCppMemory::of(const Layout& layout, const Machine& machine) const {
    std::map<Lane, LaneUse> uses{{Lane::cpu(), {}}};
    CardDuties duties;
    addWeights(layout, uses, duties);

    // It has one setting for the caches of all blocks.
    bool isCacheInRam = false;
    for (const LlamaCppLayers::Block& block : layers_.blocks) {
        const Placement& placement = layout[block.attention];
        isCacheInRam = isCacheInRam || (placement.lane.isGpu() && placement.cache.isInRam);
        if (placement.cache.precision == CachePrecision::Int8) duties.cache = CachePrecision::Int8;
    }
    const std::vector<Lane> devices = llamaCppDevices(layout, layers_);
    for (size_t block = 0; block < devices.size(); ++block)
        uses[isCacheInRam ? Lane::cpu() : devices[block]].cache +=
            cacheOf(layers_.blocks[block], duties.cache);

    Lane head = Lane::cpu();
    for (const ModuleId id : layers_.others) {
        if (outline_[id].demands.makesLogits) head = cardOrCpu(layout[id]);
    }
    uses[Lane::cpu()].working = masks_ + std::max(activations_, head.isCpu() ? logits_ : 0);
    for (const MachineLane& lane : machine.lanes) {
        const bool isUsed = uses.contains(lane.lane);
        LaneUse& use = uses[lane.lane];
        use.budget = lane.budget;
        duties.makesLogits = lane.lane == head;
        if (isUsed && lane.lane.isGpu()) use.working = workingOn(lane, duties);
        if (lane.lane.isCpu()) use.reserve = lane.reserve;
    }
    return uses;
}

}  // namespace layerlane
