#pragma once

#include <QObject>

#include "core/plan/project/conversation.h"
#include "core/report/protocol/messages.h"

namespace layerlane::ui {

/// A document's conversation, as it is held. It lies outside the history of plans, so that undoing a drag
/// never takes back an answer.
class ConversationLog : public QObject {
    Q_OBJECT

public:
    explicit ConversationLog(Conversation conversation) : conversation_(std::move(conversation)) {}

    const Conversation& whole() const { return conversation_; }
    const Conversation::Settings& settings() const { return conversation_.settings; }
    const std::vector<Exchange>& exchanges() const { return conversation_.exchanges; }
    /// Whether the last answer is still being written.
    bool isAnswering() const { return isAnswering_; }
    /// Whether there are turns that goBack() would bring back.
    bool canGoBack() const { return !setAside_.empty(); }

    void setSettings(const Conversation::Settings& settings);

    /// Makes `question` the last turn, at `index`. If that replaces any, they are kept for goBack().
    void begin(size_t index, std::string question);
    void add(const protocol::Said& said);
    /// The answer stays as far as it got. One of the next two may follow, to say how it ended.
    void interrupt();
    void finish(const protocol::Answered& answered, int64_t context);
    /// `promptTokens` is as in protocol::Failed.
    void fail(int64_t promptTokens);

    // These three do nothing during an answer.
    void clear();
    /// Swaps the turns with those from before the last edit, new answer or clear().
    void goBack();
    void leaveOutEarlierHalf();

signals:
    /// The turns from `first` on have changed, come or gone.
    void turnsChanged(size_t first);
    /// For every token.
    void answerGrew();
    void settingsChanged();

private:
    Conversation conversation_;
    std::vector<Exchange> setAside_;
    bool isAnswering_ = false;
};

}  // namespace layerlane::ui
