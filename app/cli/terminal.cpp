#include "app/cli/terminal.h"

#include <algorithm>
#include <iostream>

#include "core/base/control_characters.h"
#include "core/base/platform/console.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::cli {
namespace {

std::string withPlainLineEnds(std::string_view text) {
    std::string plain;
    for (; !text.empty(); text.remove_prefix(1)) {
        if (!text.starts_with("\r\n")) plain += text.front();
    }
    return plain;
}

}  // namespace

void print(const std::string& text) {
    std::cout << (standardOutputIsTerminal() ? printable(withPlainLineEnds(text)) : text) << std::flush;
    if (!std::cout) throw Error("Cannot write to standard output.");
}

void printJson(const Json& json) {
    print(dumpJson(json, 2) + "\n");
}

std::string formatTable(const std::vector<std::vector<std::string>>& rows, size_t textColumns) {
    std::vector<size_t> widths(rows.front().size());
    for (const auto& row : rows) {
        for (size_t column = 0; column < row.size(); ++column) {
            widths[column] = std::max(widths[column], charactersOf(printableLine(row[column])).size());
        }
    }
    std::string text;
    for (const auto& row : rows) {
        for (size_t column = 0; column < row.size(); ++column) {
            const std::string cell = printableLine(row[column]);
            const std::string padding(widths[column] - charactersOf(cell).size(), ' ');
            if (column > 0) text += "  ";
            text += column < textColumns ? cell + padding : padding + cell;
        }
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n';
    }
    return text;
}

ProgressLine::ProgressLine(Counts counts)
    : counts_(counts), progress_{std::bind_front(&ProgressLine::show, this), {}} {}

ProgressLine::~ProgressLine() {
    if (!stage_.empty() && standardErrorIsTerminal()) std::cerr << eraseLine;
}

void ProgressLine::show(const std::string& stage, int64_t done, int64_t total) {
    const bool inPlace = standardErrorIsTerminal();
    const auto now = std::chrono::steady_clock::now();
    if (stage == stage_ && now - lastShown_ < std::chrono::milliseconds(inPlace ? 100 : 5000)) return;
    std::string line = printableLine(stage);
    if (counts_ == Counts::Steps) {
        line += concat(": ", done, " of ", total);
    } else if (stage == stage_) {
        line += concat(": ", formatBytes(done), total > 0 ? " of " + formatBytes(total) : "");
    } else if (total > 0) {
        line += concat(" (", formatBytes(total), ")");
    }
    // The cursor goes back to the start, so that a warning overwrites the line instead of following it.
    std::cerr << (inPlace ? concat(eraseLine, line, "\r") : line + "\n");
    stage_ = stage;
    lastShown_ = now;
}

}  // namespace layerlane::cli
