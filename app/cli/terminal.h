#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "core/base/json.h"
#include "core/base/progress.h"

namespace layerlane::cli {

constexpr const char* eraseLine = "\r\x1b[K";

/// To standard output, at once. On a terminal, control characters from a model or its files are spelled out.
void print(const std::string& text);
void printJson(const Json& json);

/// Columns of text under a heading row. The first `textColumns` are aligned left, and the rest right.
std::string formatTable(const std::vector<std::vector<std::string>>& rows, size_t textColumns);

/// Shows progress on standard error: in place on a terminal, and otherwise as a line every few seconds.
class ProgressLine {
public:
    enum class Counts : uint8_t { Bytes, Steps };

    explicit ProgressLine(Counts counts = Counts::Bytes);
    ~ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;

    const Progress& progress() const { return progress_; }

private:
    void show(const std::string& stage, int64_t done, int64_t total);

    Counts counts_;
    Progress progress_;
    std::string stage_;
    std::chrono::steady_clock::time_point lastShown_;
};

}  // namespace layerlane::cli
