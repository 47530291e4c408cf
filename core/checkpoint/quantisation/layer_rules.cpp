#include "core/checkpoint/quantisation/layer_rules.h"

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

bool hasPiecesInOrder(const std::string& text, const std::vector<std::string>& pieces) {
    size_t at = 0;
    for (const std::string& piece : pieces) {
        at = text.find(piece, at);
        if (at == std::string::npos) return false;
        at += piece.size();
    }
    return true;
}

}  // namespace

void LayerRules::addPath(const std::string& path, const Encoding& encoding) {
    paths_.try_emplace(path, encoding);
}

void LayerRules::requireRoom(const JsonView& origin) const {
    if (patternCount() >= mostPatterns)
        origin.fail(concat("is past the limit of ", mostPatterns, " patterns. Name the layers instead."));
}

void LayerRules::addSegments(const JsonView& origin, const std::string& segments, const Encoding& encoding) {
    firstSegments_.insert(segments.substr(0, segments.find('.')));
    const size_t star = segments.find('*');
    if (star == std::string::npos) {
        segments_.try_emplace(segments, encoding);
        return;
    }
    requireRoom(origin);
    if (segments.size() > checkpoint_limit::nameBytes) origin.expect("the name of a layer");
    wildcardsByLead_[std::string(parentPath(std::string_view(segments).substr(0, star)))].push_back(
        wildcards_.size());
    wildcards_.push_back({split(concat(".", segments, "."), '*'), encoding});
}

void LayerRules::addRegex(const JsonView& origin, const std::string& regex, const Encoding& encoding) {
    requireRoom(origin);
    try {
        regexes_.push_back({regex, Pattern(concat("(*LIMIT_MATCH=100000)^(?:", regex, ")")), encoding});
    } catch (const InputError& error) {
        origin.fail(concat("is not a regular expression: ", error.what(), ". Correct it."));
    }
}

void LayerRules::addList(const JsonView& list) {
    for (const JsonView& entry : list.elements()) {
        std::string name = entry.text();
        if (name.find_first_of("\\^$|?+()[{") != std::string::npos) {
            // As in transformers, the match must end where a segment does.
            addRegex(entry, concat("(?:", name, R"()(?:(?<=\.)|(?=\.|$)))"));
            continue;
        }
        for (size_t at = name.find(".*"); at != std::string::npos; at = name.find(".*", at + 1))
            name[at] = '*';
        addSegments(entry, name);
    }
}

bool LayerRules::Regex::matches(const std::string& path) const {
    try {
        return pattern.foundIn(path);
    } catch (const InputError&) {
        throw InputError(concat("The pattern ", inQuotes(text), " takes too long to match ", inQuotes(path),
                                ". Simplify it in the model's quantization_config."));
    }
}

std::vector<std::string_view> LayerRules::runsIn(std::string_view path) const {
    std::vector<std::string_view> runs;
    while (!firstSegments_.empty()) {
        const size_t dot = path.find('.');
        if (firstSegments_.contains(path.substr(0, dot))) {
            for (std::string_view run = path; !run.empty(); run = parentPath(run)) runs.push_back(run);
        }
        if (dot == std::string_view::npos) break;
        path.remove_prefix(dot + 1);
    }
    return runs;
}

std::optional<Encoding> LayerRules::findByName(const std::string& path) const {
    if (const auto found = paths_.find(path); found != paths_.end()) return found->second;
    if (segments_.empty()) return std::nullopt;
    // The name that reaches deepest wins, and of those the longest.
    std::optional<Encoding> best;
    const char* deepest = path.data();
    for (const std::string_view run : runsIn(path)) {
        if (run.data() + run.size() <= deepest) continue;
        const auto found = segments_.find(run);
        if (found == segments_.end()) continue;
        best = found->second;
        deepest = run.data() + run.size();
    }
    return best;
}

std::optional<Encoding> LayerRules::findByWildcard(const std::string& path) const {
    if (wildcards_.empty()) return std::nullopt;
    const std::string dotted = joinPath("." + path, "");
    std::vector<std::string_view> leads = runsIn(path);
    leads.emplace_back();
    size_t first = wildcards_.size();
    for (const std::string_view lead : leads) {
        const auto found = wildcardsByLead_.find(lead);
        if (found == wildcardsByLead_.end()) continue;
        for (const size_t number : found->second) {
            if (number < first && hasPiecesInOrder(dotted, wildcards_[number].pieces)) first = number;
        }
    }
    return first < wildcards_.size() ? std::optional(wildcards_[first].encoding) : std::nullopt;
}

std::optional<Encoding> LayerRules::find(const std::vector<std::string>& paths) const {
    for (const std::string& path : paths) {
        if (const std::optional<Encoding> named = findByName(path)) return named;
    }
    for (const std::string& path : paths) {
        if (const std::optional<Encoding> matched = findByWildcard(path)) return matched;
    }
    for (const Regex& regex : regexes_) {
        for (const std::string& path : paths) {
            if (regex.matches(path)) return regex.encoding;
        }
    }
    return std::nullopt;
}

}  // namespace layerlane
