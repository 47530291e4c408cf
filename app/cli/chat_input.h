#pragma once

#include <memory>
#include <optional>
#include <string>

#include "app/cli/line_editor.h"

namespace layerlane::cli {

/// Reads the messages and commands of a conversation from standard input, whether typed or piped.
class ChatInput {
public:
    struct Entry {
        /// Such as "/undo"; empty for a message.
        std::string command;
        /// The message, or what follows the command.
        std::string text;
    };

    /// Whether someone is typing.
    bool isTyped() const { return editor_ != nullptr; }

    /// Nothing at the end of the input. Throws InputError for more text than any context holds.
    std::optional<Entry> next();

private:
    /// Gathers the lines of one entry.
    LineEditor::Outcome readEntry(Entry& entry);
    LineEditor::Outcome readLine(const std::string& prompt, std::string& line);

    std::unique_ptr<LineEditor> editor_ = LineEditor::open();
    bool hasReadAny_ = false;
};

}  // namespace layerlane::cli
