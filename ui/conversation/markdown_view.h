#pragma once

#include <QTextBlockFormat>

#include <string>

#include "ui/conversation/fitted_text.h"
#include "ui/conversation/markdown.h"

namespace layerlane::ui {

/// Shows a model's Markdown. When the text grows, only the paragraphs that changed are laid out again.
class MarkdownView : public FittedText {
    Q_OBJECT

public:
    enum class Tone : uint8_t { Plain, Muted };

    explicit MarkdownView(Tone tone = Tone::Plain);

    void display(const std::string& markdown);

protected:
    void paintEvent(QPaintEvent* event) override;
    void changeEvent(QEvent* event) override;

private:
    /// Replaces what the document has from that paragraph on.
    void rewriteFrom(size_t first);
    void write(QTextCursor& cursor, size_t index);
    void writeLine(QTextCursor& cursor, const StyledLine& line, const QTextCharFormat& plain) const;
    void writeTable(QTextCursor& cursor, const Paragraph& table) const;
    QTextBlockFormat blockFormatOf(size_t index) const;
    QTextCharFormat plainFormatOf(const Paragraph& paragraph) const;
    int indentOf(const Paragraph& paragraph) const;
    /// Draws what lies behind a paragraph: a box for code, bars for a quote, or a rule.
    void decorate(QPainter& painter, size_t index) const;
    void follow(const QUrl& link) const;

    Tone tone_;
    std::string markdown_;
    std::vector<Paragraph> paragraphs_;
    /// Where the document ended before each paragraph was written.
    std::vector<int> starts_;
};

}  // namespace layerlane::ui
