#pragma once

#include <QPushButton>
#include <QScrollArea>
#include <QVBoxLayout>

#include <map>

#include "ui/conversation/exchange_view.h"
#include "ui/state/conversation_log.h"

namespace layerlane::ui {

/// A conversation's turns. It follows a growing answer unless the user has scrolled away. Only the latest
/// turns have widgets until earlier ones are asked for, so a long history costs nothing.
class Transcript : public QScrollArea {
    Q_OBJECT

public:
    static constexpr size_t turnsInPage = 20;

    /// `invitation` stands in for the turns while there are none.
    Transcript(const ConversationLog& log, const QString& invitation);

    /// Under the answer that is being written.
    void showProgress(const QString& text);
    void setCanAsk(bool canAsk);

signals:
    void editWanted(size_t turn);
    void regenerationWanted(size_t turn);

private:
    void refreshFrom(size_t first);
    /// Gives the turns from `first` on their views, and takes away any others.
    void keepViewsFrom(size_t first);
    void showEarlier();
    void showTurn(size_t turn);

    const ConversationLog& log_;
    QLabel* invitation_;
    QPushButton* earlier_;
    QVBoxLayout* turns_;
    std::map<size_t, ExchangeView*> views_;
    bool canAsk_ = true;
    /// How far from the end the view is held while the turns change height; nothing to leave it where it is.
    std::optional<int> heldFromEnd_ = 0;
};

}  // namespace layerlane::ui
