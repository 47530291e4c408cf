#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "core/generation/reply/reply_parser.h"
#include "core/inputs/text/tokenizer.h"

namespace layerlane {

/// Feeds a ReplyParser with the text of tokens as they are generated.
class ReplyStream {
public:
    /// The parser and the tokenizer must outlive it. `continued` are the tokens of a text that the answer
    /// goes on from, if any; they decide whether its first word has a space before it.
    ReplyStream(ReplyParser& parser, const Tokenizer& tokenizer, std::vector<int64_t> endTokens,
                std::span<const int64_t> continued);

    /// False once the answer has ended.
    bool push(int64_t token);
    void finish();

    /// Nothing unless one of the end tokens, or the text, has ended the answer.
    std::optional<StopReason> stopReason() const;

private:
    ReplyParser& parser_;
    TextStream text_;
    std::vector<int64_t> endTokens_;
    /// The parser's markers that decoding would leave out, since they are special tokens.
    std::map<int64_t, std::string_view> hiddenMarkers_;
    bool hasEndToken_ = false;
};

}  // namespace layerlane
