#pragma once

#include "tests/ui/window_driver.h"
#include "ui/conversation/exchange_view.h"

namespace layerlane::test {

/// A copy of a tiny model with random weights, a token for each letter, and a chat template. It has no stop
/// token, so it talks until it reaches a limit.
std::filesystem::path makeTalkingModel(const std::filesystem::path& parent);

/// A user who holds a conversation.
class Talker : public WindowDriver {
public:
    /// With that model on the CPU, a context of 256 and answers of eight tokens, unless `change` says
    /// otherwise.
    bool openTalking(const std::function<void(Project&)>& change = {});

    const std::vector<Exchange>& turns() const { return document().conversation().exchanges(); }
    Exchange::Figures figuresOf(size_t turn) const {
        return turns().at(turn).figures.value_or(Exchange::Figures());
    }
    /// A part of the view of that turn.
    template <typename Part>
    Part* partOf(int turn, const QString& name) const {
        QApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
        return find<ui::ExchangeView>(QStringLiteral("turn-%1").arg(turn))->findChild<Part*>(name);
    }

    /// Types it and presses Enter.
    void send(const QString& message) const;
    /// The same, and waits for the answer to end.
    bool say(const QString& message);
};

}  // namespace layerlane::test
