#include <algorithm>
#include <map>
#include <set>

#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/checkpoint/gguf/gguf_names.h"
#include "core/plan/cost/llama_cpp_memory.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

constexpr const char* allExperts = "ffn_(gate|up|down|gate_up)_exps";

std::string bufferOf(Lane lane) {
    return lane.isGpu() ? concat("CUDA", lane.gpuIndex()) : "CPU";
}

class LlamaCppWriter {
public:
    LlamaCppWriter(const Layout& layout, RunShape shape, int64_t draftBlocks)
        : layout_(layout),
          outline_(layout.outline()),
          shape_(std::move(shape)),
          draftBlocks_(draftBlocks),
          memory_(outline_, shape_),
          blocks_(memory_.layers().blocks),
          others_(memory_.layers().others) {}

    ExportedPlan write() {
        std::vector<std::string> words{"--fit off", concat("-c ", shape_.batch * shape_.context())};
        if (shape_.chunkTokens != RunShape::usualChunk) words.push_back(concat("-ub ", shape_.chunkTokens));
        assignLayers(words);
        placeCache(words);
        std::vector<std::string> rules = blockRules();
        addOtherRules(rules);
        if (!rules.empty() && std::ranges::any_of(layout_.placements(), &Lane::isGpu, &Placement::lane))
            words.push_back(concat("-ot '", join(rules, ","), "'"));
        noteWhatIsLost();
        return {join(words, " ") + "\n", std::move(notes_)};
    }

private:
    using Block = LlamaCppLayers::Block;
    using NamesByLane = std::map<Lane, std::vector<std::string>>;

    bool isGguf() const { return outline_.naming() == Naming::Gguf; }
    /// Some of GGUF's tensors have no ".weight" after their name.
    const char* nameEnd() const { return isGguf() ? R"(\b)" : R"(\.)"; }
    bool hasEncoder() const {
        return std::ranges::any_of(outline_.modules(), [](const OutlineModule& module) {
            return !module.calls.repeats && module.calls.share > 0;
        });
    }
    Lane keptOn(ModuleId id) const { return layout_[id].lane.isGpu() ? layout_[id].lane : Lane::cpu(); }

    /// A layer's device holds its KV cache. llama.cpp gives the last layers, the output among them, to the
    /// devices in turn.
    void assignLayers(std::vector<std::string>& words) {
        const std::vector<Lane> lanes = llamaCppDevices(layout_, memory_.layers());
        std::vector<std::pair<Lane, int64_t>> runs;
        std::vector<ModuleId> astray;
        int64_t astrayBytes = 0;
        for (size_t index = 0; index < blocks_.size(); ++index) {
            if (!lanes[index].isGpu()) continue;
            if (runs.empty() || runs.back().first != lanes[index]) runs.emplace_back(lanes[index], 0);
            ++runs.back().second;
            const CachePlacement& cache = layout_[blocks_[index].attention].cache;
            if (keptOn(blocks_[index].attention) == lanes[index] || cache.isInRam) continue;
            astray.push_back(blocks_[index].id);
            astrayBytes += memory_.cacheOf(blocks_[index], cache.precision);
        }
        if (runs.empty() && !others_.empty() && keptOn(others_.back()).isGpu())
            runs.emplace_back(keptOn(others_.back()), 0);
        if (!runs.empty()) runs.back().second += draftBlocks_ + 1;
        // A card that is not named gets no backend, and so could not run the tensors that a rule puts on it.
        for (const Placement& placement : layout_.placements()) {
            if (placement.lane.isGpu() &&
                std::ranges::count(runs, placement.lane, &std::pair<Lane, int64_t>::first) == 0)
                runs.emplace_back(placement.lane, 0);
        }

        int64_t layers = 0;
        std::vector<std::string> devices;
        std::vector<std::string> shares;
        for (const auto& [lane, count] : runs) {
            layers += count;
            devices.push_back(bufferOf(lane));
            shares.push_back(concat(count));
        }
        words.push_back(concat("-ngl ", layers));
        if (!runs.empty()) words.push_back("-dev " + join(devices, ","));
        if (runs.size() > 1 && layers > 0) words.push_back("-ts " + join(shares, ","));
        if (astray.empty()) return;
        notes_.push_back(
            concat("llama.cpp gives the last blocks to the GPUs in unbroken runs, so the KV cache of ",
                   listModules(outline_, astray), " (", formatBytes(astrayBytes),
                   ") is on a GPU that their weights are not on."));
    }

    /// llama.cpp has one setting for all layers, so the one that takes less of the cards wins.
    void placeCache(std::vector<std::string>& words) {
        std::set<bool> inRam;
        std::set<CachePrecision> precisions;
        bool growsWithSequences = shape_.batch > 1;
        for (const Block& block : blocks_) {
            const Placement& placement = layout_[block.attention];
            if (placement.lane.isGpu()) inRam.insert(placement.cache.isInRam);
            precisions.insert(placement.cache.precision);
            const ModuleDemands& demands = outline_[block.attention].demands;
            growsWithSequences = growsWithSequences || demands.cacheWindow + demands.stateBytes > 0;
        }
        if (inRam.contains(true)) words.emplace_back("-nkvo");
        // It keeps values in 8 bits only with its fused attention.
        if (precisions.contains(CachePrecision::Int8)) words.emplace_back("-fa on -ctk q8_0 -ctv q8_0");
        // Unless it is told otherwise, its server keeps windows and recurrent states for four sequences.
        if (growsWithSequences) words.push_back(concat("-np ", shape_.batch));
        if (inRam.size() > 1 || precisions.size() > 1)
            notes_.emplace_back(
                "llama.cpp keeps every layer's KV cache alike, so what the plan asks for some holds for "
                "all.");
    }

    std::optional<std::string> patternFor(ModuleId id, std::optional<std::string_view> name) {
        std::optional<std::string> pattern = name ? literalPattern(*name) : std::nullopt;
        if (!pattern) unnamed_.push_back(id);
        return pattern;
    }

    /// Within the block: the module's name, or for the block itself those of its own tensors.
    void addGgufNames(ModuleId id, ModuleId block, std::vector<std::string>& names) {
        const auto add = [&](std::optional<std::string_view> name) {
            if (auto pattern = patternFor(id, name)) names.push_back(std::move(*pattern));
        };
        if (outline_[id].demands.stacksExperts && !isGguf()) {
            names.emplace_back(allExperts);
        } else if (id != block) {
            add(ggufNameInBlock(outline_, block, id));
        }
        const size_t omitted = outline_[block].path.size() + 1;
        for (const OutlineTensor& tensor : outline_[id].tensors) {
            if (id != block || tensor.name.size() <= omitted) continue;
            const std::string_view own = std::string_view(tensor.name).substr(omitted);
            add(isGguf() ? own : ggufNameOf(own));
        }
    }

    /// GGUF holds each projection of a block's experts in one tensor, so it is on a GPU only if all of it is.
    void addExperts(ModuleId holder, NamesByLane& tensors) {
        const bool isSplit = separatesExperts(layout_, holder);
        if (isSplit) splitExperts_.push_back(holder);
        if (isSplit || layout_.laneOf(holder)) {
            tensors[isSplit ? Lane::cpu() : keptOn(holder)].emplace_back(allExperts);
            return;
        }
        for (const ModuleId id : outline_.subtree(outline_[holder].children.front())) {
            if (outline_[id].tensors.empty()) continue;
            tensors[keptOn(id)].emplace_back(ggufPatternOfExperts(lastSegment(outline_[id].path)));
        }
    }

    /// The first rule that matches a tensor counts. So each block has rules for the tensors that are apart
    /// from its attention, and then one for all the rest, whose names need not be known.
    std::vector<std::string> blockRules() {
        // The blocks that have these tensors on this lane.
        std::map<std::pair<Lane, std::vector<std::string>>, std::vector<std::string>> apart;
        NamesByLane rest;
        for (const Block& block : blocks_) {
            const Lane home = keptOn(block.attention);
            NamesByLane tensors;
            for (const ModuleId id : block.parts) {
                if (outline_[id].demands.holdsExperts) {
                    addExperts(id, tensors);
                } else if (!outline_[id].tensors.empty() && keptOn(id) != home) {
                    addGgufNames(id, block.id, tensors[keptOn(id)]);
                }
            }
            const std::string_view number = lastSegment(outline_[block.id].path);
            for (const auto& [lane, names] : tensors) {
                if (lane != home && !names.empty()) apart[{lane, names}].emplace_back(number);
            }
            rest[home].emplace_back(number);
        }
        std::vector<std::string> rules;
        rules.reserve(apart.size() + rest.size());
        for (const auto& [where, numbers] : apart) {
            rules.push_back(concat(R"(^blk\.)", oneOf(numbers), R"(\.)", oneOf(where.second), nameEnd(), "=",
                                   bufferOf(where.first)));
        }
        for (const auto& [lane, numbers] : rest)
            rules.push_back(concat(R"(^blk\.)", oneOf(numbers), R"(\.=)", bufferOf(lane)));
        return rules;
    }

    void addOtherRules(std::vector<std::string>& rules) {
        std::vector<ModuleId> tied;
        std::ranges::copy_if(others_, std::back_inserter(tied),
                             [&](ModuleId id) { return outline_[id].tensors.front().isTied; });
        const bool tieIsSplit = !tied.empty() && keptOn(tied.front()) != keptOn(tied.back());
        if (tieIsSplit && keptOn(tied.front()).isGpu()) {
            notes_.push_back(concat("llama.cpp has one name for ", listModules(outline_, tied),
                                    ", so it keeps the table on the CPU and the head with the last layer."));
        }
        const ModuleId decoder =
            blocks_.empty() ? rootModule : outline_[outline_[blocks_.front().id].parent].parent;
        for (const ModuleId id : others_) {
            const bool isTied = std::ranges::count(tied, id) > 0;
            if (isTied && (tieIsSplit || id != tied.front())) continue;
            // llama.cpp keeps a table in RAM unasked.
            if (!isTied && outline_[id].demands.gathersRows && keptOn(id).isCpu()) continue;
            const std::string_view path = outline_[id].path;
            // A block of another list has parts called "norm" too.
            const bool isTopLevel = std::ranges::count(path, '.') < 2 || outline_[id].parent == decoder;
            if (const auto name =
                    patternFor(id, isGguf() ? path : ggufNameOf(isTopLevel ? lastSegment(path) : path)))
                rules.push_back(concat("^", *name, nameEnd(), "=", bufferOf(keptOn(id))));
        }
    }

    void noteWhatIsLost() {
        const auto& placements = layout_.placements();
        bool usesDisk = false;
        layout_.forEachKind(rootModule, [&](ModuleId id, int64_t /*copies*/) {
            usesDisk = usesDisk || layout_[id].lane.isDisk();
        });
        if (usesDisk)
            notes_.emplace_back(
                "llama.cpp has no disk lane: it maps those weights with the CPU's, and the system pages "
                "them.");
        if (std::ranges::any_of(placements, [](const Placement& place) {
                return place.isStreamed() && place.runsOn.isGpu();
            }))
            notes_.emplace_back(
                "llama.cpp decides for itself where the CPU's weights run: on the CPU, except for long "
                "prompts.");
        if (!precisionsInUse(layout_).empty())
            notes_.emplace_back(
                "llama.cpp takes its precision from the GGUF file, so the stored precision is left out.");
        if (!splitExperts_.empty())
            notes_.push_back(concat("llama.cpp keeps a block's experts together, so all those of ",
                                    listModules(outline_, splitExperts_), " are on the CPU."));
        if (hasEncoder())
            notes_.emplace_back("These arguments are for a decoder alone, which this model is not.");
        if (!unnamed_.empty())
            notes_.push_back(concat("The GGUF name of ", listModules(outline_, unnamed_),
                                    " is not known, so llama.cpp places it."));
    }

    const Layout& layout_;
    const Outline& outline_;
    RunShape shape_;
    int64_t draftBlocks_;
    LlamaCppMemory memory_;
    const std::vector<Block>& blocks_;
    const std::vector<ModuleId>& others_;
    std::vector<ModuleId> unnamed_;
    std::vector<ModuleId> splitExperts_;
    std::vector<std::string> notes_;
};

}  // namespace

ExportedPlan llamaCppArguments(const Layout& layout, const RunShape& shape, int64_t draftBlocks) {
    return LlamaCppWriter(layout, shape, draftBlocks).write();
}

}  // namespace layerlane
