#pragma once

#include <QString>

#include <string_view>
#include <vector>

namespace layerlane::ui {

/// A stretch of text in one style.
struct StyledText {
    QString text;
    bool isBold = false;
    bool isItalic = false;
    bool isStruck = false;
    bool isCode = false;
    /// Empty, or an address for which isWebAddress() holds.
    QString link;

    bool operator==(const StyledText&) const = default;
};

using StyledLine = std::vector<StyledText>;

/// One piece of a Markdown text, with its nesting flattened. There is no kind for HTML or for pictures, so
/// nothing that a model writes can make the window load anything.
struct Paragraph {
    /// A block of code is a CodeTitle, which names its language, and then a CodeLine for each line.
    enum class Kind : uint8_t { Text, Heading, CodeTitle, CodeLine, Rule, Table };

    Kind kind = Kind::Text;
    /// A heading's level, or a table's number of columns.
    int size = 0;
    int listDepth = 0;
    int quoteDepth = 0;
    /// The bullet or number, if it begins an item of a list.
    QString marker;
    /// A table has one for each cell, row by row. Anything else has just one.
    std::vector<StyledLine> cells{1};

    bool operator==(const Paragraph&) const = default;
    /// Of its first cell, without styles.
    QString text() const;
};

/// Whether it is an http or https address with a host.
bool isWebAddress(const QString& address);

/// Reads GitHub's Markdown, which may be unfinished. HTML stays the text that it is, a picture becomes a
/// link, and a link to anywhere but the web loses its target. A very long paragraph is cut into several.
std::vector<Paragraph> readMarkdown(std::string_view markdown);

}  // namespace layerlane::ui
