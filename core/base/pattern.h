#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane {

/// A Unicode regular expression, with the meaning that the tokenizers library gives it.
class Pattern {
public:
    struct Match {
        size_t begin;
        size_t end;
    };

    explicit Pattern(std::string_view regex);
    static Pattern literal(std::string_view text);
    /// From {"String": …} or {"Regex": …}.
    static Pattern fromJson(const JsonView& view);

    /// The matches that are not empty, left to right. `text` must be valid UTF-8.
    std::vector<Match> findAll(std::string_view text) const;
    bool foundIn(std::string_view text) const { return !findAll(text).empty(); }
    std::string replaceAll(std::string_view text, std::string_view replacement) const;

private:
    std::shared_ptr<void> code_;
};

}  // namespace layerlane
