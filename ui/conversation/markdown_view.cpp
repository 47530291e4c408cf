#include "ui/conversation/markdown_view.h"

#include <QApplication>
#include <QClipboard>
#include <QDesktopServices>
#include <QFontDatabase>
#include <QPainter>
#include <QTextBlock>
#include <QTextTable>

#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

/// The scheme of a code block's own link, whose path is the index of its title. No link of a model's has it.
constexpr const char* copyScheme = "copy";
constexpr int codePadding = 8;
constexpr int quoteIndent = 12;

QStringList codeFamilies() {
    static const QStringList families{QFontDatabase::systemFont(QFontDatabase::FixedFont).family()};
    return families;
}

bool isCode(const Paragraph& paragraph) {
    return paragraph.kind == Paragraph::Kind::CodeTitle || paragraph.kind == Paragraph::Kind::CodeLine;
}

}  // namespace

MarkdownView::MarkdownView(Tone tone) : tone_(tone) {
    connect(this, &QTextBrowser::anchorClicked, this, &MarkdownView::follow);
}

void MarkdownView::display(const std::string& markdown) {
    if (markdown == markdown_) return;
    markdown_ = markdown;
    std::vector<Paragraph> fresh = readMarkdown(markdown);
    const auto unchanged = std::ranges::mismatch(fresh, paragraphs_).in1 - fresh.begin();
    paragraphs_ = std::move(fresh);
    rewriteFrom(static_cast<size_t>(unchanged));
}

void MarkdownView::rewriteFrom(size_t first) {
    QTextCursor cursor(document());
    cursor.beginEditBlock();
    cursor.movePosition(QTextCursor::End);
    if (first < starts_.size()) {
        cursor.setPosition(starts_[first], QTextCursor::KeepAnchor);
        cursor.removeSelectedText();
        starts_.resize(first);
        // An empty block takes on the format of one that is merged into it.
        if (first > 0 && cursor.atBlockStart() && paragraphs_[first - 1].kind != Paragraph::Kind::Table)
            cursor.setBlockFormat(blockFormatOf(first - 1));
    }
    for (size_t index = first; index < paragraphs_.size(); ++index) {
        starts_.push_back(cursor.position());
        write(cursor, index);
    }
    cursor.endEditBlock();
}

void MarkdownView::write(QTextCursor& cursor, size_t index) {
    const Paragraph& paragraph = paragraphs_[index];
    if (paragraph.kind == Paragraph::Kind::Table) {
        writeTable(cursor, paragraph);
        return;
    }
    const QTextCharFormat plain = plainFormatOf(paragraph);
    if (index > 0) cursor.insertBlock();
    cursor.setBlockFormat(blockFormatOf(index));
    cursor.setBlockCharFormat(plain);
    if (!paragraph.marker.isEmpty()) cursor.insertText(paragraph.marker + ' ', plain);
    // An empty block before a table is given no room.
    if (paragraph.kind == Paragraph::Kind::Rule) cursor.insertText(QStringLiteral(" "), plain);
    writeLine(cursor, paragraph.cells.front(), plain);
    if (paragraph.kind != Paragraph::Kind::CodeTitle) return;
    QTextCharFormat copy = plain;
    copy.setAnchor(true);
    copy.setAnchorHref(QStringLiteral("%1:%2").arg(copyScheme).arg(index));
    copy.setForeground(palette().link());
    copy.setToolTip(tr("Copy this code"));
    cursor.insertText(QStringLiteral("   "), plain);
    cursor.insertText(tr("Copy"), copy);
}

void MarkdownView::writeLine(QTextCursor& cursor, const StyledLine& line,
                             const QTextCharFormat& plain) const {
    for (const StyledText& part : line) {
        QTextCharFormat format = plain;
        if (part.isCode) {
            format.setFontFamilies(codeFamilies());
            format.setBackground(shade(palette(), 0.08F));
        }
        if (part.isBold) format.setFontWeight(QFont::Bold);
        if (part.isItalic) format.setFontItalic(true);
        if (part.isStruck) format.setFontStrikeOut(true);
        if (!part.link.isEmpty()) {
            format.setAnchor(true);
            format.setAnchorHref(part.link);
            // A link's words may say anything, so its real target is shown.
            format.setToolTip(plainToolTip(QString::fromLatin1(QUrl(part.link).toEncoded())));
            format.setForeground(palette().link());
            format.setFontUnderline(true);
        }
        cursor.insertText(part.text, format);
    }
}

void MarkdownView::writeTable(QTextCursor& cursor, const Paragraph& table) const {
    const int columns = std::max(table.size, 1);
    const int rows = static_cast<int>(table.cells.size()) / columns;
    QTextTableFormat format;
    format.setBorderCollapse(true);
    format.setBorder(1);
    format.setBorderStyle(QTextFrameFormat::BorderStyle_Solid);
    format.setBorderBrush(shade(palette(), 0.25F));
    format.setCellPadding(4);
    format.setTopMargin(6);
    format.setLeftMargin(indentOf(table));
    const QTextTable* grid = cursor.insertTable(std::max(rows, 1), columns, format);
    for (int cell = 0; cell < rows * columns; ++cell) {
        QTextCursor inside = grid->cellAt(cell / columns, cell % columns).firstCursorPosition();
        inside.setBlockFormat({});
        writeLine(inside, table.cells[static_cast<size_t>(cell)], plainFormatOf(table));
    }
    cursor.movePosition(QTextCursor::End);
    cursor.setBlockFormat({});
}

int MarkdownView::indentOf(const Paragraph& paragraph) const {
    return paragraph.listDepth * fontMetrics().height() * 3 / 2 + paragraph.quoteDepth * quoteIndent;
}

QTextBlockFormat MarkdownView::blockFormatOf(size_t index) const {
    using Kind = Paragraph::Kind;
    const Paragraph& paragraph = paragraphs_[index];
    const bool followsCode = index > 0 && isCode(paragraphs_[index - 1]);
    const bool continuesList =
        index > 0 && paragraphs_[index - 1].listDepth > 0 && !paragraph.marker.isEmpty();
    const int line = fontMetrics().height();
    int gap = continuesList ? line / 5 : line / 2;
    if (paragraph.kind == Kind::Heading || paragraph.kind == Kind::CodeTitle) gap = line * 3 / 4;
    if (followsCode) gap += codePadding / 2;

    QTextBlockFormat format;
    const int padding = isCode(paragraph) ? codePadding : 0;
    format.setTopMargin(paragraph.kind == Kind::CodeLine ? 0 : gap);
    format.setLeftMargin(indentOf(paragraph) + padding);
    format.setRightMargin(padding);
    if (paragraph.kind == Kind::CodeTitle) format.setAlignment(Qt::AlignRight);
    if (!paragraph.marker.isEmpty())
        format.setTextIndent(
            -std::min(fontMetrics().horizontalAdvance(paragraph.marker + ' '), indentOf(paragraph)));
    return format;
}

QTextCharFormat MarkdownView::plainFormatOf(const Paragraph& paragraph) const {
    using Kind = Paragraph::Kind;
    QTextCharFormat format;
    if (tone_ == Tone::Muted || paragraph.quoteDepth > 0 || paragraph.kind == Kind::CodeTitle)
        format.setForeground(mutedText(palette()));
    if (paragraph.kind == Kind::CodeLine) format.setFontFamilies(codeFamilies());
    if (paragraph.kind == Kind::CodeTitle) format.setFontPointSize(font().pointSizeF() * 0.9);
    if (paragraph.kind == Kind::Heading) {
        format.setFontWeight(QFont::Bold);
        format.setFontPointSize(font().pointSizeF() * (1 + 0.12 * std::max(4 - paragraph.size, 0)));
    }
    return format;
}

void MarkdownView::decorate(QPainter& painter, size_t index) const {
    const Paragraph& paragraph = paragraphs_[index];
    if (paragraph.kind == Paragraph::Kind::Table) return;
    const QTextBlock block = document()->findBlock(index > 0 ? starts_[index] + 1 : 0);
    QRectF box = document()->documentLayout()->blockBoundingRect(block);
    box.setLeft(document()->documentMargin());
    box.setRight(viewport()->width() - document()->documentMargin());
    for (int depth = 0; depth < paragraph.quoteDepth; ++depth) {
        painter.fillRect(QRectF(box.left() + depth * quoteIndent, box.top() - 4, 3, box.height() + 8),
                         shade(palette(), 0.2F));
    }
    box.setLeft(box.left() + indentOf(paragraph));
    if (paragraph.kind == Paragraph::Kind::Rule)
        painter.fillRect(QRectF(box.left(), std::round(box.center().y()), box.width(), 1),
                         shade(palette(), 0.2F));
    // The boxes of neighbouring lines overlap, so only the block's own corners are round.
    if (isCode(paragraph)) painter.drawRoundedRect(box.adjusted(0, -4, 0, 4), 4, 4);
}

void MarkdownView::paintEvent(QPaintEvent* event) {
    {
        QPainter painter(viewport());
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(Qt::NoPen);
        painter.setBrush(shade(palette(), 0.06F));
        const auto paragraphsBefore = [this](const QPoint& point) {
            return std::ranges::lower_bound(starts_, cursorForPosition(point).position()) - starts_.begin();
        };
        const auto end = std::min(paragraphsBefore(event->rect().bottomRight()) + 2, std::ssize(starts_));
        for (auto index = std::max<ptrdiff_t>(paragraphsBefore(event->rect().topLeft()) - 2, 0); index < end;
             ++index)
            decorate(painter, static_cast<size_t>(index));
    }
    FittedText::paintEvent(event);
}

void MarkdownView::changeEvent(QEvent* event) {
    FittedText::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) rewriteFrom(0);
}

void MarkdownView::follow(const QUrl& link) const {
    if (isWebAddress(link.toString())) QDesktopServices::openUrl(link);
    if (link.scheme() != copyScheme) return;
    QStringList lines;
    for (size_t index = link.path().toUInt() + size_t{1};
         index < paragraphs_.size() && paragraphs_[index].kind == Paragraph::Kind::CodeLine; ++index)
        lines << paragraphs_[index].text();
    QApplication::clipboard()->setText(lines.join('\n'));
}

}  // namespace layerlane::ui
