#include "ui/state/conversation_log.h"

#include <utility>

#include "core/report/view/turns.h"

namespace layerlane::ui {

void ConversationLog::setSettings(const Conversation::Settings& settings) {
    if (std::exchange(conversation_.settings, settings) != settings) emit settingsChanged();
}

void ConversationLog::begin(size_t index, std::string question) {
    std::vector<Exchange>& turns = conversation_.exchanges;
    index = std::min(index, turns.size());
    // Trying a failed turn again must not cost the version from before it.
    const bool losesNothing = index + 1 == turns.size() && turns.back().question == question &&
                              turns.back().answer.empty() && turns.back().reasoning.empty();
    if (index < turns.size() && !losesNothing) setAside_ = turns;
    turns.resize(index);
    turns.push_back({std::move(question)});
    isAnswering_ = true;
    emit turnsChanged(index);
}

void ConversationLog::add(const protocol::Said& said) {
    if (!isAnswering_) return;
    conversation_.exchanges.back().answer += said.content;
    conversation_.exchanges.back().reasoning += said.reasoning;
    emit answerGrew();
}

void ConversationLog::interrupt() {
    if (std::exchange(isAnswering_, false)) emit turnsChanged(exchanges().size() - 1);
}

void ConversationLog::finish(const protocol::Answered& answered, int64_t context) {
    Exchange& last = conversation_.exchanges.back();
    last.answer = answered.message.content;
    last.reasoning = answered.message.reasoning;
    last.ending = endingOf(answered.result, context);
    last.figures = figuresOf(answered.result);
    emit turnsChanged(exchanges().size() - 1);
}

void ConversationLog::fail(int64_t promptTokens) {
    Exchange& last = conversation_.exchanges.back();
    last.ending = promptTokens > 0 ? Exchange::Ending::ContextFull : Exchange::Ending::Failed;
    if (promptTokens > 0) last.figures = Exchange::Figures{promptTokens};
    emit turnsChanged(exchanges().size() - 1);
}

void ConversationLog::clear() {
    if (isAnswering_ || exchanges().empty()) return;
    setAside_ = std::exchange(conversation_.exchanges, {});
    emit turnsChanged(0);
}

void ConversationLog::goBack() {
    if (isAnswering_ || !canGoBack()) return;
    std::swap(setAside_, conversation_.exchanges);
    emit turnsChanged(0);
}

void ConversationLog::leaveOutEarlierHalf() {
    if (!isAnswering_ && layerlane::leaveOutEarlierHalf(conversation_.exchanges) > 0) emit turnsChanged(0);
}

}  // namespace layerlane::ui
