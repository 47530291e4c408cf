#include <algorithm>
#include <map>

#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/plan/exports/export.h"
#include "core/plan/fit.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// By a module's path within its block, or else by its own name. Only these names ever reach a pattern or the
/// shell, so none of a model's own text needs escaping.
const std::map<std::string_view, std::string_view>& ggufNames() {
    static const std::map<std::string_view, std::string_view> names = {
        {"embed_tokens", "token_embd"},
        {"wte", "token_embd"},
        {"wpe", "position_embd"},
        {"norm", "output_norm"},
        {"ln_f", "output_norm"},
        {"lm_head", "output"},
        {"input_layernorm", "attn_norm"},
        {"post_attention_layernorm", "ffn_norm"},
        {"self_attn.q_proj", "attn_q"},
        {"self_attn.k_proj", "attn_k"},
        {"self_attn.v_proj", "attn_v"},
        {"self_attn.o_proj", "attn_output"},
        {"self_attn.q_norm", "attn_q_norm"},
        {"self_attn.k_norm", "attn_k_norm"},
        {"mlp.gate_proj", "ffn_gate"},
        {"mlp.up_proj", "ffn_up"},
        {"mlp.down_proj", "ffn_down"},
        {"ln_1", "attn_norm"},
        {"ln_2", "ffn_norm"},
        {"attn.c_attn", "attn_qkv"},
        {"attn.c_proj", "attn_output"},
        {"mlp.c_fc", "ffn_up"},
        {"mlp.c_proj", "ffn_down"},
    };
    return names;
}

std::string bufferOf(Lane lane) {
    return lane.isGpu() ? concat("CUDA", lane.gpuIndex()) : "CPU";
}

std::string oneOf(const std::vector<std::string>& names) {
    return names.size() == 1 ? names.front() : concat("(", join(names, "|"), ")");
}

class LlamaCppWriter {
public:
    LlamaCppWriter(const Layout& layout, const RunShape& shape)
        : layout_(layout), outline_(layout.outline()), shape_(shape) {
        for (const ModuleId layer : outline_.layers())
            (outline_[outline_[layer].parent].role == ModuleRole::List ? blocks_ : others_).push_back(layer);
    }

    Export write() {
        std::vector<std::string> words{"--fit off", concat("-c ", shape_.batch * shape_.context())};
        assignLayers(words);
        std::vector<std::string> rules = blockRules();
        addOtherRules(rules);
        if (!rules.empty() && std::ranges::any_of(layout_.placements(), &Lane::isGpu, &Placement::lane))
            words.push_back(concat("-ot '", join(rules, ","), "'"));
        noteWhatIsLost();
        return {join(words, " ") + "\n", std::move(notes_)};
    }

private:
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
        if (astray.empty()) return;
        int64_t bytes = 0;
        for (const ModuleId block : astray) bytes += cacheBytes(outline_[attentionIn(block)].demands, shape_);
        notes_.push_back(
            concat("llama.cpp gives the last blocks to the GPUs in unbroken runs, so the KV cache of ",
                   listModules(outline_, astray), " (", formatBytes(bytes),
                   ") is on a GPU that their weights are not on."));
    }

    std::optional<std::string> ggufName(ModuleId id, std::string_view key) {
        const auto found = ggufNames().find(key);
        if (found != ggufNames().end()) return std::string(found->second);
        unnamed_.push_back(id);
        return std::nullopt;
    }

    std::vector<std::string> blockRules() {
        // The blocks that have these tensors on this lane; no tensors stands for all.
        std::map<std::pair<Lane, std::vector<std::string>>, std::vector<std::string>> groups;
        for (size_t index = 0; index < blocks_.size(); ++index) {
            const OutlineModule& block = outline_[blocks_[index]];
            std::map<Lane, std::vector<std::string>> tensors;
            for (const ModuleId id : outline_.subtree(blocks_[index])) {
                if (outline_[id].tensors.empty()) continue;
                std::vector<std::string>& names = tensors[keptOn(id)];
                if (layout_.laneOf(blocks_[index]) || id == blocks_[index]) continue;
                if (auto name =
                        ggufName(id, std::string_view(outline_[id].path).substr(block.path.size() + 1)))
                    names.push_back(*name);
            }
            for (auto& [lane, names] : tensors) {
                if (tensors.size() == 1) names.clear();
                if (tensors.size() == 1 || !names.empty()) groups[{lane, names}].push_back(concat(index));
            }
        }
        std::vector<std::string> rules;
        for (const auto& [where, indices] : groups) {
            const auto& [lane, names] = where;
            rules.push_back(concat(R"(^blk\.)", oneOf(indices), R"(\.)",
                                   names.empty() ? "" : oneOf(names) + R"(\.)", "=", bufferOf(lane)));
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
            if (const auto name = ggufName(id, lastSegment(outline_[id].path)))
                rules.push_back(concat("^", *name, R"(\.=)", bufferOf(keptOn(id))));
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
    std::vector<std::string> notes_;
};

}  // namespace

Export llamaCppArguments(const Layout& layout, const RunShape& shape) {
    return LlamaCppWriter(layout, shape).write();
}

}  // namespace layerlane
