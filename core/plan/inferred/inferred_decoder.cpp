#include "core/plan/inferred/inferred_decoder.h"

#include <algorithm>
#include <span>

#include "core/base/module_path.h"
#include "core/plan/inferred/name_tree.h"

namespace layerlane {
namespace {

class DecoderGuesser {
public:
    DecoderGuesser(std::vector<OutlineModule>& modules, const ConfigHints& hints, Naming naming,
                   const InferredTypes& types)
        : modules_(modules), tree_(modules), hints_(hints), isGguf_(naming == Naming::Gguf), types_(types) {}

    Gaps describe() {
        const std::optional<ModuleId> list = findBlocks();
        if (!list) {
            return {
                "No times are predicted, because it is not known how often a run uses each of its weights.",
                "Only its weights are counted, because its files do not say what else a run needs."};
        }
        const std::vector<ModuleId>& all = tree_[*list].children;
        const std::vector<ModuleId> blocks(all.begin(), all.begin() + hints_.layers);
        for (size_t extra = blocks.size(); extra < all.size(); ++extra) leaveUncalled(all[extra], isGguf_);
        markWhatIsBeside(*list);
        modules_.front().demands.takesChunks = true;

        Gaps gaps;
        if (!markExperts(blocks))
            gaps.times =
                "No times are predicted, because it is not known what share of its experts a token uses.";
        if (!addStates(blocks))
            gaps.memory =
                "Its cache is not counted, because it is not known what some of its layers keep. A run needs "
                "more memory than is shown.";
        return gaps;
    }

private:
    std::string_view ownNameOf(ModuleId id) const { return lastSegment(tree_[id].path); }

    /// The largest list that has a block for each layer.
    std::optional<ModuleId> findBlocks() const {
        std::optional<ModuleId> list;
        if (!hints_.generates || hints_.layers == 0) return list;
        for (const ModuleId layer : tree_.layers()) {
            const ModuleId parent = tree_[layer].parent;
            if (tree_[parent].role == ModuleRole::List &&
                std::ssize(tree_[parent].children) >= hints_.layers &&
                !isNamedLikeEncoder(tree_[parent].path) &&
                (!list || tree_[parent].bytes >= tree_[*list].bytes))
                list = parent;
        }
        return list;
    }

    /// llama.cpp does not even load blocks for drafting.
    void leaveUncalled(ModuleId id, bool isDormant = false) {
        modules_[id].demands.calls = {.share = 0};
        modules_[id].demands.isDormant = isDormant;
    }

    /// Looks at the siblings of the list of blocks, and at those of each module above it.
    void markWhatIsBeside(ModuleId list) {
        for (ModuleId inner = list; inner != rootModule; inner = tree_[inner].parent) {
            for (const ModuleId sibling : tree_[tree_[inner].parent].children) {
                if (sibling == inner) continue;
                if (isNamedLikeSideModel(ownNameOf(sibling))) {
                    leaveUncalled(sibling);
                } else if (isNamedLikeEncoder(ownNameOf(sibling))) {
                    modules_[sibling].demands.calls = {.repeats = false};
                }
            }
        }
    }

    bool isListOfExperts(ModuleId id) const {
        return tree_[id].role == ModuleRole::List && isNamedLikeExperts(ownNameOf(id));
    }

    bool isStackOfExperts(ModuleId id, std::string_view pathInBlock) const {
        const std::vector<OutlineTensor>& tensors = tree_[id].tensors;
        if (tensors.empty()) return false;
        if (std::ranges::any_of(split(pathInBlock, '.'), &isNamedLikeExperts)) return true;
        // Elsewhere only its shape tells, which a convolution or a matrix for each head could have too.
        return !isGguf_ && hints_.experts > 1 && tensors.front().shape.size() > 2 &&
               tensors.front().shape.front() == hints_.experts &&
               pathInBlock.find("conv") == std::string_view::npos &&
               pathInBlock.find("attn") == std::string_view::npos;
    }

    /// False if there are experts whose share of the tokens is not known.
    bool markExperts(const std::vector<ModuleId>& blocks) {
        const bool isShareKnown = hints_.chosenExperts > 0 && hints_.chosenExperts <= hints_.experts;
        const CallPattern calls{.share = isShareKnown ? static_cast<double>(hints_.chosenExperts) /
                                                            static_cast<double>(hints_.experts)
                                                      : 1};
        bool hasExperts = false;
        for (const ModuleId block : blocks) {
            for (ModuleId id = block + 1; id < tree_[block].end;) {
                const bool isList = isListOfExperts(id);
                if (isList) {
                    markList(id, calls);
                } else if (isStackOfExperts(
                               id, std::string_view(tree_[id].path).substr(tree_[block].path.size() + 1))) {
                    modules_[id].demands.stacksExperts = true;
                    modules_[id].demands.calls = calls;
                } else {
                    ++id;
                    continue;
                }
                hasExperts = true;
                id = isList ? tree_[id].end : id + 1;
            }
        }
        return hasExperts ? isShareKnown : hints_.experts <= 1;
    }

    void markList(ModuleId list, const CallPattern& calls) {
        // Its experts each take the same input, where a list's elements follow one another.
        modules_[list].role = ModuleRole::Plain;
        ModuleDemands& demands = modules_[list].demands;
        demands.holdsExperts = true;
        demands.inputBytes = demands.outputBytes = hints_.hidden * types_.itemBytes;
        for (const ModuleId expert : tree_[list].children) modules_[expert].demands.calls = calls;
    }

    bool looksRecurrent(ModuleId block) const {
        const auto parts = std::span(tree_.modules()).subspan(block, tree_[block].end - block);
        return std::ranges::any_of(parts, [](const OutlineModule& part) {
            return std::ranges::any_of(part.tensors, [](const OutlineTensor& tensor) {
                return tensor.name.ends_with(".A_log") || tensor.name.ends_with(".time_decay");
            });
        });
    }

    /// False, and adds none, unless what every block keeps is known.
    bool addStates(const std::vector<ModuleId>& blocks) {
        if (hints_.states.size() != blocks.size()) return false;
        for (size_t layer = 0; layer < blocks.size(); ++layer) {
            if (hints_.states[layer].state == 0 && looksRecurrent(blocks[layer])) return false;
        }
        for (size_t layer = 0; layer < blocks.size(); ++layer) {
            const std::vector<ModuleId>& parts = tree_[blocks[layer]].children;
            const auto own =
                std::ranges::find_if(parts, [&](ModuleId id) { return isNamedLikeAttention(ownNameOf(id)); });
            addState(hints_.states[layer], modules_[own == parts.end() ? blocks[layer] : *own].demands);
        }
        return true;
    }

    void addState(const LayerHints& layer, ModuleDemands& demands) const {
        demands.cacheBytesPerToken = layer.cached * types_.cacheItemBytes;
        demands.int8CacheBytesPerToken = layer.cached + layer.cached / 16;
        demands.heads.itemBytes = types_.cacheItemBytes;
        demands.cacheWindow = layer.window;
        demands.chosenKeys = layer.chosenKeys;
        demands.operationsPerPair = 4 * layer.queries;
        demands.stateBytes = 4 * layer.state;
        // Each number of a state decays, is corrected and is read.
        demands.operationsPerToken = layer.cached > 0 ? 0 : 6 * layer.state;
        demands.cpuWorkingBytes = demands.gpuWorkingBytes +=
            (4 * layer.queries + layer.cached) * types_.itemBytes;
    }

    std::vector<OutlineModule>& modules_;
    /// The same modules, linked.
    Outline tree_;
    const ConfigHints& hints_;
    bool isGguf_;
    InferredTypes types_;
};

}  // namespace

Gaps describeDecoder(std::vector<OutlineModule>& modules, const ConfigHints& hints, Naming naming,
                     const InferredTypes& types) {
    return DecoderGuesser(modules, hints, naming, types).describe();
}

}  // namespace layerlane
