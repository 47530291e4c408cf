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
    if (segments.find('*') == std::string::npos) {
        segments_.try_emplace(segments, encoding);
        return;
    }
    requireRoom(origin);
    if (segments.size() > checkpoint_limit::nameBytes) origin.expect("the name of a layer");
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

std::optional<Encoding> LayerRules::findByName(const std::string& path) const {
    if (const auto found = paths_.find(path); found != paths_.end()) return found->second;
    if (segments_.empty()) return std::nullopt;
    for (std::string_view ancestor = path; !ancestor.empty(); ancestor = parentPath(ancestor)) {
        for (std::string_view ending = ancestor;; ending.remove_prefix(ending.find('.') + 1)) {
            if (const auto found = segments_.find(ending); found != segments_.end()) return found->second;
            if (ending.find('.') == std::string_view::npos) break;
        }
    }
    return std::nullopt;
}

std::optional<Encoding> LayerRules::find(const std::vector<std::string>& paths) const {
    for (const std::string& path : paths) {
        if (const std::optional<Encoding> named = findByName(path)) return named;
    }
    for (const std::string& path : paths) {
        const std::string dotted = concat(".", path, ".");
        for (const Wildcard& wildcard : wildcards_) {
            if (hasPiecesInOrder(dotted, wildcard.pieces)) return wildcard.encoding;
        }
    }
    for (const Regex& regex : regexes_) {
        for (const std::string& path : paths) {
            if (regex.matches(path)) return regex.encoding;
        }
    }
    return std::nullopt;
}

}  // namespace layerlane
