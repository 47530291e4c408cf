#include "core/generation/reply/reply_stream.h"

#include <algorithm>

namespace layerlane {
namespace {

std::vector<int64_t> lastFewTokens(std::span<const int64_t> tokens) {
    constexpr size_t enough = 16;
    const std::span<const int64_t> few = tokens.last(std::min(tokens.size(), enough));
    return {few.begin(), few.end()};
}

}  // namespace

ReplyStream::ReplyStream(ReplyParser& parser, const Tokenizer& tokenizer, std::vector<int64_t> endTokens,
                         std::span<const int64_t> continued)
    : parser_(parser), text_(tokenizer, lastFewTokens(continued)), endTokens_(std::move(endTokens)) {
    for (const std::string_view marker : parser.markers()) {
        const std::optional<int64_t> id = tokenizer.idOf(std::string(marker));
        if (id && tokenizer.decode({&*id, 1}).empty()) hiddenMarkers_[*id] = marker;
    }
    for (const std::string_view ending : parser.endings()) {
        if (const std::optional<int64_t> id = tokenizer.idOf(std::string(ending))) endTokens_.push_back(*id);
    }
}

bool ReplyStream::push(int64_t token) {
    if (std::ranges::count(endTokens_, token) > 0) {
        hasEndToken_ = true;
    } else if (const auto marker = hiddenMarkers_.find(token); marker != hiddenMarkers_.end()) {
        parser_.push(text_.finish());
        parser_.push(marker->second);
    } else {
        parser_.push(text_.push(token));
    }
    return !stopReason();
}

void ReplyStream::finish() {
    parser_.push(text_.finish());
    parser_.finish();
}

std::optional<StopReason> ReplyStream::stopReason() const {
    if (parser_.stopReason() || !hasEndToken_) return parser_.stopReason();
    return StopReason::StopToken;
}

}  // namespace layerlane
