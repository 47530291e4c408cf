#pragma once

#include <map>
#include <vector>

#include "core/plan/cost/lane_use.h"
#include "core/plan/layout.h"
#include "core/plan/model/llama_cpp_layers.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// For each block, the device that llama.cpp gives it to, and so keeps its cache on. It gives the last blocks
/// to the GPUs in unbroken runs, so that need not be where the block's weights are.
std::vector<Lane> llamaCppDevices(const Layout& layout, const LlamaCppLayers& layers);

/// Whether a mixture's experts differ in which GPU they are on, if any. GGUF holds each projection of all of
/// them in one tensor, so llama.cpp is then told to keep them all in RAM.
bool separatesExperts(const Layout& layout, ModuleId holder);

/// The memory that llama.cpp takes for a model, when it is run with the arguments that we export. The outline
/// must outlive this.
class LlamaCppMemory {
public:
    LlamaCppMemory(const Outline& outline, const RunShape& shape);

    const LlamaCppLayers& layers() const { return layers_; }
    /// The keys, values and recurrent state of one block.
    int64_t cacheOf(const LlamaCppLayers::Block& block, CachePrecision precision) const;

    /// What decides the size of a card's buffer for computing.
    struct CardDuties {
        bool makesLogits = false;
        /// For a long prompt, llama.cpp copies the tensors that are in RAM to a card as it needs them. These
        /// are the sizes of the largest such in any block, and of the head if it is one.
        int64_t largestBorrowed = 0;
        int64_t borrowedHead = 0;
        CachePrecision cache = CachePrecision::Model;
    };
    int64_t workingOn(const MachineLane& card, const CardDuties& duties) const;
    /// The size of the largest of the GGUF's tensors that hold a part of a block. For a module that holds
    /// experts, it is that of one projection of them all.
    int64_t largestTensorOf(ModuleId part, const Placement& placement) const;

    /// Every lane of the machine, and any other that the layout uses.
    std::map<Lane, LaneUse> of(const Layout& layout, const Machine& machine) const;

private:
    void measureActivations();
    int64_t cellsOf(const OutlineModule& module) const;
    int64_t sixteenBitBytesOf(const OutlineModule& module) const;
    void addWeights(const Layout& layout, std::map<Lane, LaneUse>& uses, CardDuties& duties) const;

    const Outline& outline_;
    LlamaCppLayers layers_;
    int64_t sequences_;
    /// The room in the cache for one sequence, and the tokens of one pass.
    int64_t cells_;
    int64_t passTokens_;
    bool capsWindows_;
    /// For one pass: a block's activations at their peak, the logits with the hidden state that they come
    /// from, and the attention masks.
    int64_t activations_ = 0;
    int64_t logits_ = 0;
    int64_t masks_ = 0;
    int64_t largestCache_ = 0;
};

}  // namespace layerlane
