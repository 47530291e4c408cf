#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/encoding.h"
#include "core/base/json_view.h"
#include "core/base/pattern.h"

namespace layerlane {

/// Gives layers an encoding by their paths, in the several ways that quantisers' configs name them. Names are
/// tried first, then wildcards, then regular expressions in the order that they were added.
///
/// `origin` is the value in the config that a rule comes from, which an InputError then names.
class LayerRules {
public:
    /// The most wildcards and regular expressions. Each may be tried on every layer, unlike the names.
    static constexpr size_t mostPatterns = 4096;

    void addPath(const std::string& path, const Encoding& encoding = {});
    /// For the paths that have these whole segments anywhere in them. A * stands for any text.
    void addSegments(const JsonView& origin, const std::string& segments, const Encoding& encoding = {});
    /// For the paths whose start it matches, as with Python's re.match.
    void addRegex(const JsonView& origin, const std::string& regex, const Encoding& encoding = {});
    /// Adds a list such as modules_to_not_convert, each entry of which is segments or a regular expression.
    void addList(const JsonView& list);

    bool empty() const { return paths_.empty() && segments_.empty() && patternCount() == 0; }
    /// The encoding of the first rule that fits any of one layer's `paths`.
    std::optional<Encoding> find(const std::vector<std::string>& paths) const;

private:
    struct Wildcard {
        /// The texts between its stars.
        std::vector<std::string> pieces;
        Encoding encoding;
    };
    struct Regex {
        std::string text;
        Pattern pattern;
        Encoding encoding;

        bool matches(const std::string& path) const;
    };

    size_t patternCount() const { return wildcards_.size() + regexes_.size(); }
    void requireRoom(const JsonView& origin) const;
    /// The runs of the path's whole segments that start as some name or wildcard does.
    std::vector<std::string_view> runsIn(std::string_view path) const;
    std::optional<Encoding> findByName(const std::string& path) const;
    std::optional<Encoding> findByWildcard(const std::string& path) const;

    std::map<std::string, Encoding, std::less<>> paths_;
    std::map<std::string, Encoding, std::less<>> segments_;
    std::vector<Wildcard> wildcards_;
    /// Their numbers, by the whole segments before the first star. Only a path that has those can match.
    std::map<std::string, std::vector<size_t>, std::less<>> wildcardsByLead_;
    /// The first segment of each of those leads, and of each of `segments_`.
    std::set<std::string, std::less<>> firstSegments_;
    std::vector<Regex> regexes_;
};

}  // namespace layerlane
