#pragma once

#include <QLabel>
#include <QPushButton>
#include <QToolButton>

#include "ui/conversation/composer.h"
#include "ui/conversation/transcript.h"
#include "ui/state/progress_words.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

/// The conversation with a model that has a chat template: its settings, its turns, and the next message.
class ConversationPanel : public QWidget {
    Q_OBJECT

public:
    ConversationPanel(Workbench& workbench, Document& document);

private:
    QLayout* makeHeader();
    QWidget* makeEditingLine();
    QLayout* makeFooter();
    void connectSystemPrompt();
    void send();
    void beginEditing(size_t turn);
    /// Brings back what was being typed before.
    void endEditing();
    void showProgress(const protocol::Working& work);
    void refreshControls();

    Workbench& workbench_;
    Document& document_;
    ConversationLog& log_;
    QToolButton* showSystemPrompt_;
    QToolButton* sampling_;
    QLabel* samplingSummary_;
    QToolButton* goBack_;
    QToolButton* clear_;
    QPlainTextEdit* systemPrompt_;
    Transcript* transcript_;
    QLabel* editingText_;
    QWidget* editingLine_ = nullptr;
    Composer* composer_;
    QPushButton* send_;
    QLabel* contextUsed_;
    ProgressWords progress_;
    /// The turn that the composer's text will replace, and the text that it had until then.
    std::optional<size_t> editedTurn_;
    QString draft_;
};

}  // namespace layerlane::ui
