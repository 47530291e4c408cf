#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/json.h"

namespace layerlane {

/// Null if it is not JSON.
Json jsonOrNull(std::string_view text);

/// Reads the text of a call from its start, and remembers whether anything that it found depended on where
/// the text ends. All but takeUntil() pass over white space first.
class CallScanner {
public:
    explicit CallScanner(std::string_view text) : rest_(text) {}

    bool hasRunOut() const { return hasRunOut_; }
    size_t bytesLeft() const { return rest_.size(); }

    /// Takes nothing unless `word` comes next.
    bool take(std::string_view word);
    /// The text up to white space, a bracket, a quote or one of `moreEnds`. It may be empty.
    std::string takeName(std::string_view moreEnds = {});
    /// The text before `end`, which is taken too.
    std::optional<std::string_view> takeUntil(std::string_view end);
    /// An object or a list; null if neither comes next.
    Json takeJson();

    /// A value as Python or Gemma 4 spells it. Gemma's text stands between two <|"|>, and its keys are bare.
    std::optional<Json> takeLiteral() { return takeLiteral(0); }
    /// Keys and such values, each pair joined by `joiner`, up to and including `end`. Null if they are
    /// malformed.
    Json takeMembers(char joiner, std::string_view end) { return takeMembers(joiner, end, 0); }

private:
    std::string_view takeBytes(size_t count);
    std::string_view takeWord(std::string_view ends);
    std::optional<Json> takeLiteral(int depth);
    Json takeMembers(char joiner, std::string_view end, int depth);
    Json takeItems(std::string_view end, int depth);
    /// Nothing if no quote comes next, and null if the text is malformed.
    std::optional<Json> takeQuoted();
    Json takePythonText(char quote);

    std::string_view rest_;
    bool hasRunOut_ = false;
};

}  // namespace layerlane
