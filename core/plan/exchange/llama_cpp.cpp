#include <algorithm>
#include <map>
#include <set>

#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/checkpoint/gguf/gguf_names.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// A GGUF file's own name as a pattern. Nothing if it has anything that a pattern, the list or the shell
/// would take for more than text.
std::optional<std::string> literalPattern(std::string_view name) {
    if (lowered(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") != std::string::npos)
        return std::nullopt;
    return join(split(name, '.'), R"(\.)");
}

std::string bufferOf(Lane lane) {
    return lane.isGpu() ? concat("CUDA", lane.gpuIndex()) : "CPU";
}

std::string oneOf(const std::vector<std::string>& names) {
    return names.size() == 1 ? names.front() : concat("(", join(names, "|"), ")");
}

class LlamaCppWriter {
public:
    LlamaCppWriter(const Layout& layout, RunShape shape)
        : layout_(layout), outline_(layout.outline()), shape_(std::move(shape)) {
        // The language model's list is the largest.
        ModuleId list = outline_.size();
        for (const ModuleId layer : outline_.layers()) {
            const ModuleId parent = outline_[layer].parent;
            if (outline_[parent].role == ModuleRole::List &&
                (list == outline_.size() || outline_[parent].bytes > outline_[list].bytes))
                list = parent;
        }
        for (const ModuleId layer : outline_.layers()) {
            if (outline_[layer].parent == list && (!isGguf() || outline_[list].path == "blk") &&
                parseInteger(lastSegment(outline_[layer].path))) {
                blocks_.push_back(layer);
                continue;
            }
            std::ranges::copy_if(outline_.subtree(layer), std::back_inserter(others_),
                                 [&](ModuleId id) { return !outline_[id].tensors.empty(); });
        }
    }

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
    bool isGguf() const { return outline_.naming() == Naming::Gguf; }
    /// Some of GGUF's tensors have no ".weight" after their name.
    const char* nameEnd() const { return isGguf() ? R"(\b)" : R"(\.)"; }

    bool hasEncoder() const {
        return std::ranges::any_of(outline_.modules(),
                                   [](const OutlineModule& module) { return !module.calls.repeats; });
    }

    Lane keptOn(ModuleId id) const { return layout_[id].lane.isGpu() ? layout_[id].lane : Lane::cpu(); }

    ModuleId attentionIn(ModuleId block) const {
        for (const ModuleId id : outline_.subtree(block)) {
            if (outline_[id].demands.cacheBytesPerToken > 0) return id;
        }
        return block;
    }

    /// A layer's device holds its KV cache. llama.cpp gives the last layers, the output among them, to the
    /// devices in turn.
    void assignLayers(std::vector<std::string>& words) {
        std::vector<std::pair<Lane, int64_t>> runs;
        std::vector<ModuleId> astray;
        for (const ModuleId block : blocks_) {
            const Lane lane = keptOn(attentionIn(block));
            if (lane.isGpu() && std::ranges::count(runs, lane, &std::pair<Lane, int64_t>::first) == 0)
                runs.emplace_back(lane, 0);
            if (runs.empty()) continue;
            ++runs.back().second;
            if (runs.back().first != lane) astray.push_back(block);
        }
        if (runs.empty() && !others_.empty() && keptOn(others_.back()).isGpu())
            runs.emplace_back(keptOn(others_.back()), 0);
        if (!runs.empty()) ++runs.back().second;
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
        if (astray.empty() || layout_[astray.front()].cache.isInRam) return;
        int64_t bytes = 0;
        for (const ModuleId block : astray)
            bytes += cacheBytes(outline_[attentionIn(block)], shape_, layout_[block].cache.precision);
        notes_.push_back(
            concat("llama.cpp gives the last blocks to the GPUs in unbroken runs, so the KV cache of ",
                   listModules(outline_, astray), " (", formatBytes(bytes),
                   ") is on a GPU that their weights are not on."));
    }

    /// llama.cpp has one setting for all layers, so the one that takes less of the cards wins.
    void placeCache(std::vector<std::string>& words) {
        std::set<bool> inRam;
        std::set<CachePrecision> precisions;
        for (const ModuleId block : blocks_) {
            const Placement& placement = layout_[attentionIn(block)];
            if (placement.lane.isGpu()) inRam.insert(placement.cache.isInRam);
            precisions.insert(placement.cache.precision);
        }
        if (inRam.contains(true)) words.emplace_back("-nkvo");
        // It keeps values in 8 bits only with its fused attention.
        if (precisions.contains(CachePrecision::Int8)) words.emplace_back("-fa on -ctk q8_0 -ctv q8_0");
        if (inRam.size() > 1 || precisions.size() > 1)
            notes_.emplace_back(
                "llama.cpp keeps every layer's KV cache alike, so what the plan asks for some holds for "
                "all.");
    }

    std::optional<std::string> ggufName(ModuleId id, std::string_view key) {
        const std::optional<std::string_view> own = isGguf() ? key : ggufNameOf(key);
        std::optional<std::string> name = own ? literalPattern(*own) : std::nullopt;
        if (!name) unnamed_.push_back(id);
        return name;
    }

    /// Within the block: the module's name, or for the block itself those of its own tensors.
    void addGgufNames(ModuleId id, ModuleId block, std::vector<std::string>& names) {
        const size_t omitted = outline_[block].path.size() + 1;
        const auto add = [&](std::string_view path) {
            if (auto name = ggufName(id, path.substr(omitted))) names.push_back(*name);
        };
        // Where a block norms its MLP's input under another name, this one follows attention.
        if (lastSegment(outline_[id].path) == "post_attention_layernorm" &&
            outline_.find(joinPath(outline_[block].path, "pre_feedforward_layernorm"))) {
            names.emplace_back("post_attention_norm");
        } else if (id != block) {
            add(outline_[id].path);
        }
        for (const OutlineTensor& tensor : outline_[id].tensors) {
            if (id == block && tensor.name.size() > omitted) add(tensor.name);
        }
    }

    /// GGUF holds each projection of a block's experts in one tensor, so it is on a GPU only if all of it is.
    void addExperts(ModuleId holder, std::map<Lane, std::vector<std::string>>& tensors) {
        std::map<std::string_view, std::set<Lane>> lanes;
        for (const ModuleId id : outline_.subtree(holder)) {
            if (!outline_[id].tensors.empty()) lanes[lastSegment(outline_[id].path)].insert(keptOn(id));
        }
        const bool isSplit =
            std::ranges::any_of(lanes, [](const auto& entry) { return entry.second.size() > 1; });
        if (isSplit) splitExperts_.push_back(holder);
        if (isSplit || layout_.laneOf(holder)) {
            tensors[isSplit ? Lane::cpu() : keptOn(holder)].emplace_back("ffn_(gate|up|down|gate_up)_exps");
            return;
        }
        for (const auto& [projection, lane] : lanes) {
            // Some files join the gate and the up projection.
            tensors[*lane.begin()].emplace_back(projection == "down_proj" ? "ffn_down_exps"
                                                : projection == "up_proj" ? "ffn_(up|gate_up)_exps"
                                                                          : "ffn_gate_exps");
        }
    }

    std::vector<std::string> blockRules() {
        // The blocks that have these tensors on this lane; no tensors stands for all.
        std::map<std::pair<Lane, std::vector<std::string>>, std::vector<std::string>> groups;
        for (const ModuleId block : blocks_) {
            std::map<Lane, std::vector<std::string>> tensors;
            for (const ModuleId id : outline_.subtree(block)) {
                if (outline_[id].demands.holdsExperts) addExperts(id, tensors);
                if (outline_[id].tensors.empty() || outline_[id].isRouted()) continue;
                std::vector<std::string>& names = tensors[keptOn(id)];
                if (!layout_.laneOf(block)) addGgufNames(id, block, names);
            }
            for (auto& [lane, names] : tensors) {
                if (tensors.size() == 1) names.clear();
                if (tensors.size() == 1 || !names.empty())
                    groups[{lane, names}].emplace_back(lastSegment(outline_[block].path));
            }
        }
        std::vector<std::string> rules;
        for (const auto& [where, indices] : groups) {
            const auto& [lane, names] = where;
            rules.push_back(concat(R"(^blk\.)", oneOf(indices), R"(\.)",
                                   names.empty() ? "" : oneOf(names) + nameEnd(), "=", bufferOf(lane)));
        }
        return rules;
    }

    void addOtherRules(std::vector<std::string>& rules) {
        std::vector<ModuleId> tied;
        std::ranges::copy_if(others_, std::back_inserter(tied),
                             [&](ModuleId id) { return outline_[id].tensors.front().isTied; });
        const bool tieIsSplit = !tied.empty() && keptOn(tied.front()) != keptOn(tied.back());
        if (tieIsSplit) {
            notes_.push_back(concat("llama.cpp has one name for ", listModules(outline_, tied),
                                    ", so it keeps the table on the CPU and the head with the last layer."));
        }
        for (const ModuleId id : others_) {
            if (std::ranges::count(tied, id) > 0 && (tieIsSplit || id != tied.front())) continue;
            const std::string_view path = outline_[id].path;
            // A block of another list has parts called "norm" too.
            const bool isTopLevel = std::ranges::count(path, '.') < 2;
            if (const auto name = ggufName(id, isTopLevel && !isGguf() ? lastSegment(path) : path))
                rules.push_back(concat("^", *name, nameEnd(), "=", bufferOf(keptOn(id))));
        }
    }

    void noteWhatIsLost() {
        const auto& placements = layout_.placements();
        if (std::ranges::any_of(placements, &Lane::isDisk, &Placement::lane))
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
    std::vector<ModuleId> blocks_;
    std::vector<ModuleId> others_;
    std::vector<ModuleId> unnamed_;
    std::vector<ModuleId> splitExperts_;
    std::vector<std::string> notes_;
};

}  // namespace

ExportedPlan llamaCppArguments(const Layout& layout, const RunShape& shape) {
    return LlamaCppWriter(layout, shape).write();
}

}  // namespace layerlane
