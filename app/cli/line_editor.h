#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace layerlane::cli {

/// Reads lines that someone types at a terminal, with the system's editing keys and a history. Prompts go to
/// standard error.
class LineEditor {
public:
    enum class Outcome : uint8_t { Line, Interrupted, Ended };

    /// Null unless standard input is a terminal.
    static std::unique_ptr<LineEditor> open();

    LineEditor() = default;
    virtual ~LineEditor() = default;
    LineEditor(const LineEditor&) = delete;
    LineEditor& operator=(const LineEditor&) = delete;

    /// Sets `line` to UTF-8 without a line end. Ctrl+C interrupts it, and does not end the program.
    virtual Outcome read(const std::string& prompt, std::string& line) = 0;
    /// Whether more came at once with the line that was just read, as it does when text is pasted.
    virtual bool hasMore() const = 0;
};

}  // namespace layerlane::cli
