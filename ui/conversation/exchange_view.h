#pragma once

#include <QLabel>
#include <QToolButton>

#include "core/plan/project/conversation.h"
#include "ui/conversation/markdown_view.h"

namespace layerlane::ui {

/// One turn: the question, the reasoning folded away, the answer, and how it ended.
class ExchangeView : public QWidget {
    Q_OBJECT

public:
    ExchangeView();

    /// While it `isLive`, the line under the answer is left to showProgress().
    void display(const Exchange& exchange, bool isLive);
    void showProgress(const QString& text) { outcome_->setText(text); }
    /// Whether the engine is free to answer this turn anew.
    void setCanAsk(bool canAsk);

signals:
    void editWanted();
    void regenerationWanted();

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    void showReasoning();

    Exchange exchange_;
    FittedText* question_;
    QToolButton* edit_;
    QToolButton* fold_;
    MarkdownView* reasoning_;
    MarkdownView* answer_;
    QLabel* outcome_;
    QToolButton* copy_;
    QToolButton* regenerate_;
};

}  // namespace layerlane::ui
