#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "core/report/view/time_left.h"

namespace layerlane::cli {

/// Shows on standard error how far a prompt has been read, and the time left: in place on a terminal, and
/// otherwise as a line every few seconds.
class PromptProgress {
public:
    PromptProgress() = default;
    ~PromptProgress() { erase(); }
    PromptProgress(const PromptProgress&) = delete;
    PromptProgress& operator=(const PromptProgress&) = delete;

    void show(int64_t done, int64_t total);
    /// Takes it off the terminal. What is shown next is another prompt's.
    void erase();

private:
    using Clock = std::chrono::steady_clock;

    TimeLeft timeLeft_;
    /// Nothing between prompts.
    std::optional<Clock::time_point> lastShown_;
};

}  // namespace layerlane::cli
