#include "ui/conversation/markdown.h"

#include <md4c.h>

#include <QTextDocumentFragment>
#include <QUrl>

#include <algorithm>
#include <optional>
#include <utility>

namespace layerlane::ui {
namespace {

/// A paragraph is laid out anew whenever it grows, so none is let grow much beyond this many characters.
constexpr qsizetype longestParagraph = 4000;
/// Deeper nesting would leave the text no room.
constexpr int deepestNesting = 6;

QString decodedText(MD_TEXTTYPE type, std::string_view bytes) {
    const QString text = QString::fromUtf8(QByteArrayView(bytes));
    if (type == MD_TEXT_NULLCHAR) return QChar(QChar::ReplacementCharacter);
    // Models break lines where they mean them to be broken.
    if (type == MD_TEXT_BR || type == MD_TEXT_SOFTBR) return QChar(QChar::LineSeparator);
    // An entity is only letters or digits between & and ;, and so holds no markup.
    return type == MD_TEXT_ENTITY ? QTextDocumentFragment::fromHtml(text).toPlainText() : text;
}

QString attributeText(const MD_ATTRIBUTE& attribute) {
    QString text;
    for (size_t part = 0; attribute.size > 0 && attribute.substr_offsets[part] < attribute.size; ++part) {
        text +=
            decodedText(attribute.substr_types[part], {attribute.text + attribute.substr_offsets[part],
                                                       attribute.text + attribute.substr_offsets[part + 1]});
    }
    return text;
}

/// Turns md4c's calls into paragraphs.
class MarkdownReader {
public:
    std::vector<Paragraph> read(std::string_view markdown) {
        const MD_PARSER parser{
            .flags = MD_FLAG_NOHTML | MD_FLAG_TABLES | MD_FLAG_STRIKETHROUGH | MD_FLAG_TASKLISTS |
                     MD_FLAG_PERMISSIVEURLAUTOLINKS,
            .enter_block = &call<&MarkdownReader::enterBlock, MD_BLOCKTYPE>,
            .leave_block = &call<&MarkdownReader::leaveBlock, MD_BLOCKTYPE>,
            .enter_span = &call<&MarkdownReader::enterSpan, MD_SPANTYPE>,
            .leave_span = &call<&MarkdownReader::leaveSpan, MD_SPANTYPE>,
            .text = [](MD_TEXTTYPE type, const MD_CHAR* text, MD_SIZE size, void* reader) {
                static_cast<MarkdownReader*>(reader)->addText(decodedText(type, {text, size}));
                return 0;
            }};
        md_parse(markdown.data(), static_cast<MD_SIZE>(markdown.size()), &parser, this);
        return std::move(paragraphs_);
    }

private:
    template <auto Member, typename Type>
    static int call(Type type, void* detail, void* reader) {
        (static_cast<MarkdownReader*>(reader)->*Member)(type, detail);
        return 0;
    }

    void enterBlock(MD_BLOCKTYPE type, const void* detail) {
        using Kind = Paragraph::Kind;
        if (isInTable_) {
            if (type == MD_BLOCK_TH || type == MD_BLOCK_TD) paragraphs_.back().cells.emplace_back();
            styles_.front().isBold = type == MD_BLOCK_TH;
            return;
        }
        isOpen_ = false;
        if (type == MD_BLOCK_QUOTE) ++quoteDepth_;
        if (type == MD_BLOCK_UL) enterList(std::nullopt);
        if (type == MD_BLOCK_OL) enterList(static_cast<const MD_BLOCK_OL_DETAIL*>(detail)->start);
        if (type == MD_BLOCK_LI) enterItem(*static_cast<const MD_BLOCK_LI_DETAIL*>(detail));
        if (type == MD_BLOCK_HR) open(Kind::Rule);
        if (type == MD_BLOCK_H) open(Kind::Heading, static_cast<const MD_BLOCK_H_DETAIL*>(detail)->level);
        if (type == MD_BLOCK_CODE) {
            flushMarker();
            open(Kind::CodeTitle);
            append(attributeText(static_cast<const MD_BLOCK_CODE_DETAIL*>(detail)->lang));
            isOpen_ = false;
            isInCode_ = true;
        }
        if (type == MD_BLOCK_TABLE) {
            flushMarker();
            open(Kind::Table, static_cast<const MD_BLOCK_TABLE_DETAIL*>(detail)->col_count);
            paragraphs_.back().cells.clear();
            isInTable_ = true;
        }
    }

    void leaveBlock(MD_BLOCKTYPE type, const void* /*detail*/) {
        if (type == MD_BLOCK_TABLE) isInTable_ = styles_.front().isBold = false;
        if (isInTable_) return;
        if (type == MD_BLOCK_LI) flushMarker();
        if (type == MD_BLOCK_QUOTE) --quoteDepth_;
        if (type == MD_BLOCK_UL || type == MD_BLOCK_OL) nextNumbers_.pop_back();
        isOpen_ = isInCode_ = false;
    }

    void enterList(std::optional<unsigned> firstNumber) {
        flushMarker();
        nextNumbers_.push_back(firstNumber);
    }

    void enterItem(const MD_BLOCK_LI_DETAIL& item) {
        std::optional<unsigned>& number = nextNumbers_.back();
        marker_ = number ? QStringLiteral("%1.").arg((*number)++) : QStringLiteral("•");
        if (item.is_task != 0) marker_ = item.task_mark == ' ' ? QStringLiteral("☐") : QStringLiteral("☑");
    }

    /// Gives a marker that no text has taken a line of its own.
    void flushMarker() {
        if (!marker_.isEmpty()) open(Paragraph::Kind::Text);
        isOpen_ = false;
    }

    void enterSpan(MD_SPANTYPE type, const void* detail) {
        StyledText style = styles_.back();
        style.isBold = style.isBold || type == MD_SPAN_STRONG;
        style.isItalic = style.isItalic || type == MD_SPAN_EM;
        style.isStruck = style.isStruck || type == MD_SPAN_DEL;
        style.isCode = type == MD_SPAN_CODE;
        if (type == MD_SPAN_A) style.link = attributeText(static_cast<const MD_SPAN_A_DETAIL*>(detail)->href);
        if (type == MD_SPAN_IMG)
            style.link = attributeText(static_cast<const MD_SPAN_IMG_DETAIL*>(detail)->src);
        if (!style.link.isEmpty() && !isWebAddress(style.link)) style.link.clear();
        styles_.push_back(std::move(style));
        if (type == MD_SPAN_IMG) addText(QStringLiteral("[picture: "));
    }

    void leaveSpan(MD_SPANTYPE type, const void* /*detail*/) {
        if (type == MD_SPAN_IMG) addText(QStringLiteral("]"));
        if (styles_.size() > 1) styles_.pop_back();
    }

    void addText(const QString& text) {
        if (isInCode_) {
            // md4c gives each line's end by itself.
            if (!isOpen_) open(Paragraph::Kind::CodeLine);
            isOpen_ = text != '\n';
            if (isOpen_) append(text);
            return;
        }
        for (qsizetype from = 0; from < text.size();) {
            if (!isOpen_) open(Paragraph::Kind::Text);
            const qsizetype space =
                isInTable_ ? -1
                           : text.indexOf(' ', from + std::max<qsizetype>(longestParagraph - length_, 0));
            append(text.mid(from, space < 0 ? -1 : space - from));
            if (space < 0) return;
            isOpen_ = false;
            from = space + 1;
        }
    }

    void open(Paragraph::Kind kind, unsigned size = 0) {
        paragraphs_.push_back({kind, static_cast<int>(size),
                               std::min(static_cast<int>(nextNumbers_.size()), deepestNesting),
                               std::min(quoteDepth_, deepestNesting), std::exchange(marker_, {})});
        isOpen_ = true;
        length_ = 0;
    }

    void append(const QString& text) {
        if (paragraphs_.back().cells.empty()) return;
        StyledLine& line = paragraphs_.back().cells.back();
        line.push_back(styles_.back());
        line.back().text = text;
        length_ += text.size();
    }

    std::vector<Paragraph> paragraphs_;
    /// One for each span that is open, after the plain one.
    std::vector<StyledText> styles_{1};
    /// One for each list that is open; nothing for one with bullets.
    std::vector<std::optional<unsigned>> nextNumbers_;
    /// That of an item which has had no paragraph yet.
    QString marker_;
    int quoteDepth_ = 0;
    /// Whether text goes into the last paragraph, and how much has.
    bool isOpen_ = false;
    qsizetype length_ = 0;
    bool isInCode_ = false;
    bool isInTable_ = false;
};

}  // namespace

QString Paragraph::text() const {
    QString all;
    for (const StyledText& part : cells.empty() ? StyledLine() : cells.front()) all += part.text;
    return all;
}

bool isWebAddress(const QString& address) {
    const QUrl url(address);
    return url.isValid() && (url.scheme() == "http" || url.scheme() == "https") && !url.host().isEmpty();
}

std::vector<Paragraph> readMarkdown(std::string_view markdown) {
    return MarkdownReader().read(markdown);
}

}  // namespace layerlane::ui
