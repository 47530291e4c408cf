#include "core/plan/exchange/transformers_names.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <regex>
#include <set>

#include "core/base/module_path.h"
#include "core/checkpoint/stored_names.h"
#include "core/plan/inferred/name_tree.h"
#include "core/plan/model/shards.h"

namespace layerlane {
namespace {

/// Every rule that renames applies in turn, and then the first that converts: joins, splits or reshapes.
enum class Rule : uint8_t { Renames, Converts };

// The lists in these rows are separated by spaces.
struct RenamingRow {
    int group;
    Rule rule;
    const char* pattern;
    /// What takes the place of the match, with "\1" for its first group.
    const char* targets;
};

struct ClassRow {
    std::string_view name;
    /// The name of the part below the head, which some checkpoints leave out.
    const char* basePrefix;
    /// The names of the root's children, if they are known.
    const char* parts;
    /// Groups of rules. "3@visual" applies group 3 to the names below "visual" only.
    const char* groups;
    /// As in "lm_head.weight=model.embed_tokens.weight".
    const char* ties;
    bool isRegular;
};

#include "core/plan/exchange/transformers_names.inc"

/// std::regex recurses for each character, and no real name is nearly so long.
constexpr size_t longestRenamedName = 300;

std::vector<std::string> wordsOfRow(std::string_view list) {
    return list.empty() ? std::vector<std::string>() : split(list, ' ');
}

const ClassRow* classRowOf(const Outline& outline) {
    const auto found = std::ranges::find(classRows, outline[rootModule].className, &ClassRow::name);
    return found == classRows.end() ? nullptr : &*found;
}

std::string firstSegmentOf(const std::string& name) {
    return name.substr(0, name.find('.'));
}

/// Applies one class's rules to the names in a checkpoint.
class TensorRenamer {
public:
    explicit TensorRenamer(const ClassRow& row) : basePrefix_(row.basePrefix) {
        for (const std::string& group : wordsOfRow(row.groups)) {
            const std::vector<std::string> sides = split(group, '@');
            for (const RenamingRow& rule : renamingRows) {
                if (rule.group != parseInteger(sides.front())) continue;
                (rule.rule == Rule::Renames ? renames_ : conversions_)
                    .push_back({std::regex(rule.pattern), split(rule.targets, ' '),
                                sides.size() > 1 ? std::optional(sides.back()) : std::nullopt});
            }
        }
    }

    std::vector<std::string> namesOf(std::string name) const {
        if (name.size() > longestRenamedName) return {name};
        for (const ScopedRule& rule : renames_) {
            if (std::vector<std::string> names = apply(rule, name); !names.empty()) name = names.front();
        }
        for (const ScopedRule& rule : conversions_) {
            if (std::vector<std::string> names = apply(rule, name); !names.empty()) return names;
        }
        return {name};
    }

private:
    struct ScopedRule {
        std::regex pattern;
        std::vector<std::string> targets;
        std::optional<std::string> scope;
    };

    /// The start of the name that the rule does not see, or nothing if the name is outside its scope.
    std::optional<std::string> hiddenPrefix(const ScopedRule& rule, const std::string& name) const {
        if (!rule.scope) return "";
        const std::string scope = rule.scope->empty() ? "" : *rule.scope + ".";
        for (const std::string& prefix : {concat(basePrefix_, ".", scope), scope}) {
            if (name.starts_with(prefix)) return prefix;
        }
        return std::nullopt;
    }

    /// Empty unless the rule matches.
    std::vector<std::string> apply(const ScopedRule& rule, const std::string& name) const {
        const std::optional<std::string> prefix = hiddenPrefix(rule, name);
        std::smatch match;
        if (!prefix ||
            !std::regex_search(name.begin() + std::ssize(*prefix), name.end(), match, rule.pattern))
            return {};
        std::vector<std::string> names;
        for (std::string target : rule.targets) {
            if (const size_t at = target.find("\\1"); at != std::string::npos)
                target.replace(at, 2, match.str(1));
            names.push_back(concat(*prefix, match.prefix().str(), target, match.suffix().str()));
        }
        return names;
    }

    std::string basePrefix_;
    std::vector<ScopedRule> renames_;
    std::vector<ScopedRule> conversions_;
};

/// transformers loads a base model's checkpoint into a class with a head, and the other way round.
void mendBasePrefix(std::vector<TensorAlias>& aliases, const ClassRow& row) {
    const std::string base = row.basePrefix;
    if (base.empty()) return;
    const std::vector<std::string> parts = wordsOfRow(row.parts);
    const auto isPart = [&](const std::string& name) { return std::ranges::count(parts, name) > 0; };
    const bool hasHead =
        parts.empty() ? !row.name.ends_with("Model") || row.name.ends_with("HeadModel") : isPart(base);
    const bool isMissing = hasHead && std::ranges::none_of(aliases, [&](const TensorAlias& alias) {
                               return isWithin(alias.name, base);
                           });
    for (TensorAlias& alias : aliases) {
        const std::string first = firstSegmentOf(alias.name);
        if (isMissing && !isPart(first) && !isNamedLikeHead(first)) alias.name = joinPath(base, alias.name);
        if (!hasHead && first == base) alias.name.erase(0, base.size() + 1);
    }
}

/// A checkpoint holds one tensor of each tied group, under any of the group's names.
void addTiedNames(std::vector<TensorAlias>& aliases, const ClassRow& row) {
    const auto find = [&](const std::string& name) {
        return std::ranges::find(aliases, name, &TensorAlias::name);
    };
    for (size_t known = 0; known != aliases.size();) {
        known = aliases.size();
        for (const std::string& tie : wordsOfRow(row.ties)) {
            const std::vector<std::string> names = split(tie, '=');
            const bool hasFirst = find(names.front()) != aliases.end();
            if (hasFirst == (find(names.back()) != aliases.end())) continue;
            const ModuleId owner = find(hasFirst ? names.front() : names.back())->owner;
            aliases.push_back({owner, nullptr, hasFirst ? names.back() : names.front()});
        }
    }
}

/// Our experts are modules, where transformers has two tensors for all those of a layer. So are the
/// shards in which a checkpoint keeps one of its weights.
std::vector<TensorAlias> withExpertsJoined(const Outline& outline) {
    std::vector<TensorAlias> aliases = ownNames(outline);
    for (TensorAlias& alias : aliases) {
        const OutlineModule& module = outline[alias.owner];
        if (isShard(module)) alias.name = joinPath(parentPath(module.path), "weight");
        if (!module.isRouted()) continue;
        const ModuleId expert = outline.mixtures()[static_cast<size_t>(module.mixture)].front();
        const bool isGated = !outline[outline[expert].children.front()].path.ends_with(".up_proj");
        const char* input = isGated ? "gate_up_proj" : "up_proj";
        alias.name = concat(outline[outline[expert].parent].path, ".",
                            alias.name.find(".down_proj") != std::string::npos ? "down_proj" : input,
                            alias.name.ends_with(".bias") ? "_bias" : "");
    }
    return aliases;
}

}  // namespace

bool isKnownClassOfTransformers(std::string_view className) {
    return std::ranges::find(classRows, className, &ClassRow::name) != classRows.end();
}

Renaming renamingOf(const Outline& outline) {
    const ClassRow* row = classRowOf(outline);
    return row == nullptr ? Renaming::UnknownClass : row->isRegular ? Renaming::Known : Renaming::Irregular;
}

std::vector<TensorAlias> ownNames(const Outline& outline) {
    std::vector<TensorAlias> aliases;
    for (ModuleId id = 0; id < outline.size(); ++id) {
        for (const OutlineTensor& tensor : outline[id].tensors) aliases.push_back({id, &tensor, tensor.name});
    }
    return aliases;
}

std::vector<TensorAlias> transformersNames(const Outline& outline) {
    if (outline.naming() == Naming::RunTime) return withExpertsJoined(outline);
    const ClassRow* row = classRowOf(outline);
    if (outline.naming() != Naming::Stored || row == nullptr || !row->isRegular) return ownNames(outline);
    const TensorRenamer renamer(*row);
    std::vector<TensorAlias> aliases;
    for (const TensorAlias& own : ownNames(outline)) {
        for (std::string& name : renamer.namesOf(own.name))
            aliases.push_back({own.owner, own.tensor, std::move(name)});
    }
    mendBasePrefix(aliases, *row);
    addTiedNames(aliases, *row);
    return aliases;
}

std::vector<TensorAlias> formerNames(const Outline& outline) {
    // By how the class's name starts. MapsTest checks these against the checkpoint of every family.
    static const std::map<std::string, StoredNames> renamed = {
        {"GPTNeoX", {.renames = {{"embed_out", "lm_head"}}}},
        {"Mixtral",
         {.renames =
              {{"block_sparse_moe", "mlp"}, {"w1", "gate_proj"}, {"w2", "down_proj"}, {"w3", "up_proj"}}}},
        {"ViT",
         {.renames = {{"encoder.layer", "layers"},
                      {"attention.query", "q_proj"},
                      {"attention.key", "k_proj"},
                      {"attention.value", "v_proj"},
                      {"output.dense", "o_proj"},
                      {"intermediate.dense", "mlp.fc1"},
                      {"output.dense", "mlp.fc2"}}}},
    };
    std::vector<TensorAlias> aliases = ownNames(outline);
    for (const auto& [family, names] : renamed) {
        if (outline.naming() != Naming::RunTime || !outline[rootModule].className.starts_with(family))
            continue;
        for (TensorAlias& alias : aliases) alias.name = names.asStored(std::move(alias.name));
    }
    return aliases;
}

bool isWeightlessName(std::string_view lastSegment) {
    // The table lacks names from before version 5, and those under which some model does save a tensor.
    constexpr auto others = std::to_array<std::string_view>(
        {"rotary_emb", "rotary_emb_local", "inv_freq", "act", "act_fn", "activation", "intermediate_act_fn",
         "bias", "masked_bias", "embed_positions", "cos_cached", "sin_cached", "causal_mask", "norm_factor",
         "softcap", "inv_timescales"});
    return lastSegment.ends_with("dropout") || lastSegment.ends_with("loss_fct") ||
           std::ranges::count(others, lastSegment) > 0 ||
           std::ranges::count(weightlessNames, lastSegment) > 0;
}

}  // namespace layerlane
