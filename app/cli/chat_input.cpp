#include "app/cli/chat_input.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane::cli {
namespace {

using LineOutcome = LineEditor::Outcome;

constexpr std::string_view blockQuotes = R"(""")";

void requireModestMessage(const std::string& text) {
    constexpr int64_t mostBytes = 8 * mebibyte;
    if (std::ssize(text) > mostBytes)
        throw InputError(concat("A message is over the limit of ", formatBytes(mostBytes), ". Shorten it."));
}

/// A slash and a word. A path such as /usr/bin is none.
std::string commandIn(std::string_view line) {
    const std::string_view word = line.substr(0, line.find(' '));
    const bool isCommand = word.size() > 1 && word.front() == '/' &&
                           std::ranges::all_of(word.substr(1), [](char c) { return c >= 'a' && c <= 'z'; });
    return std::string(isCommand ? word : "");
}

/// Takes `mark` off the end of `line`, and says whether it was there.
bool takeFromEnd(std::string& line, std::string_view mark) {
    if (!line.ends_with(mark)) return false;
    line.resize(line.size() - mark.size());
    return true;
}

}  // namespace

std::optional<ChatInput::Entry> ChatInput::next() {
    while (true) {
        Entry entry;
        const LineOutcome outcome = readEntry(entry);
        if (outcome == LineOutcome::Interrupted) {
            std::cerr << "To leave, type /exit.\n";
        } else if (!entry.command.empty() || !trimmed(entry.text).empty()) {
            return entry;
        } else if (outcome == LineOutcome::Ended) {
            return std::nullopt;
        }
    }
}

LineOutcome ChatInput::readEntry(Entry& entry) {
    std::string line;
    LineOutcome outcome = readLine(">>> ", line);
    if (outcome != LineOutcome::Line) return outcome;
    entry.command = commandIn(line);
    if (!entry.command.empty()) line = trimmed(line.substr(entry.command.size()));
    const bool isBlock = line.starts_with(blockQuotes);
    if (isBlock) line.erase(0, blockQuotes.size());
    while (outcome == LineOutcome::Line) {
        // A pasted line keeps its backslash, which may be code's.
        const bool goesOn = isBlock ? !takeFromEnd(line, blockQuotes)
                                    : (editor_ && editor_->hasMore()) || takeFromEnd(line, "\\");
        entry.text += line;
        requireModestMessage(entry.text);
        if (!goesOn) break;
        if (!entry.text.empty()) entry.text += '\n';
        outcome = readLine("... ", line);
    }
    takeFromEnd(entry.text, "\n");
    return outcome;
}

LineOutcome ChatInput::readLine(const std::string& prompt, std::string& line) {
    if (editor_) return editor_->read(prompt, line);
    line.clear();
    for (char byte = 0; std::cin.get(byte) && byte != '\n'; line += byte) requireModestMessage(line);
    if (line.empty() && !std::cin) return LineOutcome::Ended;
    takeFromEnd(line, "\r");
    constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
    if (!std::exchange(hasReadAny_, true) && line.starts_with(byteOrderMark))
        line.erase(0, byteOrderMark.size());
    return LineOutcome::Line;
}

}  // namespace layerlane::cli
