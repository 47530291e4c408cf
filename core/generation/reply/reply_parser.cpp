#include "core/generation/reply/reply_parser.h"

#include <array>

#include "core/generation/reply/partial_text.h"
#include "core/generation/reply/tool_calls.h"

namespace layerlane {
namespace {

struct ReasoningTags {
    std::string_view open;
    std::string_view close;
};

constexpr std::array reasoningTags{ReasoningTags{"<think>", "</think>"}, ReasoningTags{"[THINK]", "[/THINK]"},
                                   ReasoningTags{"<|channel>thought", "<channel|>"}};
/// Llama 3 puts a semicolon between calls.
constexpr std::string_view callSpacing = " \t\r\n;";
/// Mistral's templates accept no other length.
constexpr size_t callIdLength = 9;

}  // namespace

ReplyParser::ReplyParser(const Turn& turn, std::string_view prompt, ReplyParts listeners)
    : turn_(turn),
      listeners_(std::move(listeners)),
      stops_(turn.stopStrings),
      part_(turn.plainPrompt ? Part::Content : Part::Start) {
    for (const ReasoningTags& tags : reasoningTags) {
        if (withoutTrailingSpace(prompt).ends_with(tags.open)) reasoningEnd_ = tags.close;
    }
    if (HarmonyReader::isAskedForBy(prompt)) harmony_.emplace(!turn.tools.empty(), harmonyParts());
}

ReplyParts ReplyParser::harmonyParts() {
    return {[this](const std::string& text) {
                if (!stopReason()) addContent(stops_.push(text));
            },
            [this](const std::string& text) {
                if (!stopReason()) addReasoning(text);
            },
            [this](const ToolCall& call) {
                if (!stopReason()) addCalls({call});
            }};
}

std::vector<std::string_view> ReplyParser::markers() const {
    std::vector<std::string_view> words;
    if (turn_.plainPrompt) return words;
    if (harmony_) return {HarmonyReader::markers.begin(), HarmonyReader::markers.end()};
    // Only the start of Gemma's opening is a token.
    words.emplace_back("<|channel>");
    for (const ReasoningTags& tags : reasoningTags) words.insert(words.end(), {tags.open, tags.close});
    if (turn_.tools.empty()) return words;
    words.insert(words.end(), callOpeners.begin(), callOpeners.end());
    words.insert(words.end(), callSeparators.begin(), callSeparators.end());
    return words;
}

std::vector<std::string_view> ReplyParser::endings() const {
    if (turn_.plainPrompt) return {};
    if (harmony_) return {HarmonyReader::endings.begin(), HarmonyReader::endings.end()};
    return {callEndings.begin(), callEndings.end()};
}

void ReplyParser::push(std::string_view text) {
    if (text.empty() || stopReason()) return;
    waiting_ += text;
    advance();
}

void ReplyParser::finish() {
    isWhole_ = true;
    advance();
    addContent(stops_.flush());
}

std::optional<StopReason> ReplyParser::stopReason() const {
    if (stops_.hasStopped()) return StopReason::StopString;
    if (turn_.endsAtFirstCall && !message_.toolCalls.empty()) return StopReason::StopToken;
    return std::nullopt;
}

void ReplyParser::advance() {
    if (harmony_) {
        harmony_->read(waiting_, isWhole_);
        return;
    }
    if (part_ == Part::Start) readStart();
    if (part_ == Part::Reasoning) readReasoning();
    for (bool hasMore = part_ == Part::Content; hasMore && !stopReason();) hasMore = readContent();
}

/// Reasoning comes first or not at all, so that an answer can speak of the tags.
void ReplyParser::readStart() {
    const std::string_view text = withoutLeadingSpace(waiting_);
    for (const ReasoningTags& tags : reasoningTags) {
        if (text.starts_with(tags.open)) {
            waiting_.erase(0, waiting_.size() - text.size() + tags.open.size());
            reasoningEnd_ = tags.close;
            break;
        }
        if (tags.open.starts_with(text) && !isWhole_) return;
    }
    part_ = reasoningEnd_.empty() ? Part::Content : Part::Reasoning;
}

void ReplyParser::readReasoning() {
    if (message_.reasoning.empty()) waiting_.erase(0, waiting_.find_first_not_of(spaceCharacters));
    const std::string_view text = waiting_;
    const size_t end = text.find(reasoningEnd_);
    const size_t unsure = isWhole_ ? 0 : unfinishedMarkerBytes(text, reasoningEnd_);
    const bool ends = end != std::string_view::npos;
    const size_t thought = withoutTrailingSpace(text.substr(0, ends ? end : text.size() - unsure)).size();
    think(thought);
    if (!ends) return;
    waiting_.erase(0, end - thought + reasoningEnd_.size());
    part_ = Part::Content;
    separators_ = spaceCharacters;
}

bool ReplyParser::readContent() {
    waiting_.erase(0, waiting_.find_first_not_of(separators_));
    if (waiting_.empty()) return false;
    separators_ = {};
    const std::string_view text = waiting_;
    const size_t start = findCall();
    if (start == std::string_view::npos) {
        size_t unsure = 0;
        for (const std::string_view opener : callOpeners)
            unsure = std::max(unsure, unfinishedMarkerBytes(text, opener));
        const bool mayCall = !turn_.tools.empty() && !isWhole_;
        say(mayCall ? withoutTrailingSpace(text.substr(0, text.size() - unsure)).size() : text.size());
        return false;
    }
    if (const size_t words = withoutTrailingSpace(text.substr(0, start)).size(); words > 0) {
        say(words);
        return true;
    }
    CallReading reading = readToolCalls(text.substr(start), turn_.tools, isWhole_);
    if (reading.needsMore) return false;
    if (reading.calls.empty()) {
        // What only looked like a call is content, so that nothing the model wrote is lost.
        say(start + 1);
        return true;
    }
    if (hasSpoken_ && start > 0) gap_ = text.substr(0, start);
    waiting_.erase(0, start + reading.bytes);
    separators_ = callSpacing;
    addCalls(std::move(reading.calls));
    return true;
}

size_t ReplyParser::findCall() const {
    size_t start = std::string::npos;
    if (turn_.tools.empty()) return start;
    const std::string_view text = withoutLeadingSpace(waiting_);
    if (!hasSpoken_ && (text.starts_with('{') || text.starts_with('['))) return waiting_.size() - text.size();
    for (const std::string_view opener : callOpeners) start = std::min(start, waiting_.find(opener));
    return start;
}

void ReplyParser::addCalls(std::vector<ToolCall> calls) {
    addContent(stops_.flush());
    if (turn_.endsAtFirstCall) calls.resize(1);
    for (ToolCall& call : calls) {
        if (call.id.empty()) call.id = randomIdentifier(callIdLength);
        message_.toolCalls.push_back(call);
        if (listeners_.toolCall) listeners_.toolCall(call);
    }
}

void ReplyParser::think(size_t bytes) {
    if (bytes == 0) return;
    addReasoning(waiting_.substr(0, bytes));
    waiting_.erase(0, bytes);
}

void ReplyParser::say(size_t bytes) {
    if (bytes == 0) return;
    const std::string text = std::exchange(gap_, {}) + waiting_.substr(0, bytes);
    waiting_.erase(0, bytes);
    hasSpoken_ = true;
    addContent(stops_.push(text));
}

void ReplyParser::addReasoning(const std::string& text) {
    message_.reasoning += text;
    if (listeners_.reasoning) listeners_.reasoning(text);
}

void ReplyParser::addContent(const std::string& text) {
    if (text.empty()) return;
    message_.content += text;
    if (listeners_.content) listeners_.content(text);
}

}  // namespace layerlane
