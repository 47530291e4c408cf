#include "core/generation/reply/harmony.h"

#include <algorithm>
#include <utility>

#include "core/base/strings.h"
#include "core/generation/reply/call_scanner.h"
#include "core/generation/reply/partial_text.h"

namespace layerlane {
namespace {

constexpr std::string_view harmonyBodyStart = "<|message|>";
constexpr auto harmonyHeaderStarts =
    std::to_array<std::string_view>({"<|start|>", "<|channel|>", "<|constrain|>", harmonyBodyStart, "to="});
/// A model may leave out <|end|>, and go straight on with the next header.
constexpr auto harmonyBodyEnds =
    std::to_array<std::string_view>({"<|end|>", "<|return|>", "<|call|>", "<|start|>", "<|channel|>"});
/// Sets one message's text apart from that of the one before.
constexpr std::string_view harmonyGap = "\n\n";

/// The word that follows `label` in a header; empty if there is none.
std::string wordAfter(std::string_view header, std::string_view label) {
    const size_t at = header.find(label);
    return at == std::string_view::npos ? "" : CallScanner(header.substr(at + label.size())).takeName();
}

}  // namespace

void HarmonyReader::read(std::string& waiting, bool isWhole) {
    for (bool goesOn = true; goesOn;)
        goesOn = place_ == Place::Header ? readHeader(waiting, isWhole) : readBody(waiting, isWhole);
}

bool HarmonyReader::readHeader(std::string& waiting, bool isWhole) {
    const std::string_view text = withoutLeadingSpace(waiting);
    if (text.empty()) return false;
    messageHasText_ = false;
    if (std::ranges::none_of(harmonyHeaderStarts, [&](auto start) { return text.starts_with(start); })) {
        if (!isWhole &&
            std::ranges::any_of(harmonyHeaderStarts, [&](auto start) { return start.starts_with(text); }))
            return false;
        // Text without a header is content, so that nothing the model wrote is lost.
        place_ = Place::Content;
        return true;
    }
    const size_t end = waiting.find(harmonyBodyStart);
    if (end == std::string::npos) return false;
    const std::string_view header = std::string_view(waiting).substr(0, end);
    recipient_ = wordAfter(header, "to=");
    place_ = !recipient_.empty()                              ? Place::Call
             : wordAfter(header, "<|channel|>") == "analysis" ? Place::Reasoning
                                                              : Place::Content;
    waiting.erase(0, end + harmonyBodyStart.size());
    return true;
}

bool HarmonyReader::readBody(std::string& waiting, bool isWhole) {
    size_t end = std::string::npos;
    size_t closingBytes = 0;
    size_t unsure = 0;
    for (const std::string_view closing : harmonyBodyEnds) {
        if (!isWhole) unsure = std::max(unsure, unfinishedMarkerBytes(waiting, closing));
        if (const size_t at = waiting.find(closing); at < end) {
            end = at;
            closingBytes = std::ranges::count(harmonyHeaderStarts, closing) > 0 ? 0 : closing.size();
        }
    }
    const bool ends = end != std::string::npos || isWhole;
    if (place_ == Place::Call && !ends) return false;
    const size_t bytes = std::min(end, waiting.size() - unsure);
    const std::string_view text = std::string_view(waiting).substr(0, bytes);
    if (place_ == Place::Call) {
        finishCall(text);
    } else {
        passOn(text);
    }
    waiting.erase(0, bytes + closingBytes);
    if (ends) place_ = Place::Header;
    return ends;
}

void HarmonyReader::finishCall(std::string_view arguments) {
    constexpr std::string_view space = "functions.";
    const Json json = jsonOrNull(arguments);
    if (mayCall_ && json.is_object() && recipient_.starts_with(space) && recipient_.size() > space.size()) {
        parts_.toolCall({"", recipient_.substr(space.size()), dumpJson(json)});
    } else {
        passOn(arguments);
    }
}

void HarmonyReader::passOn(std::string_view text) {
    if (text.empty()) return;
    const bool isReasoning = place_ == Place::Reasoning;
    const bool followsAnother = std::exchange(isReasoning ? hasReasoned_ : hasSpoken_, true);
    const bool isFirstPiece = !std::exchange(messageHasText_, true);
    (isReasoning ? parts_.reasoning
                 : parts_.content)(concat(followsAnother && isFirstPiece ? harmonyGap : "", text));
}

void moveWordsBeforeCallsToReasoning(std::vector<ChatMessage>& messages) {
    for (ChatMessage& message : messages) {
        if (!message.toolCalls.empty() && !message.reasoning.empty() && !message.content.empty())
            message.reasoning += concat(harmonyGap, std::exchange(message.content, {}));
    }
}

}  // namespace layerlane
