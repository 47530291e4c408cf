#include "app/cli/prompt_progress.h"

#include <iostream>

#include "app/cli/terminal.h"
#include "core/base/platform/console.h"
#include "core/base/strings.h"

namespace layerlane::cli {

void PromptProgress::show(int64_t done, int64_t total) {
    if (done >= total) return erase();
    const bool inPlace = standardErrorIsTerminal();
    const Clock::time_point now = Clock::now();
    const std::string left = timeLeft_.update("prompt", done, total,
                                              std::chrono::duration<double>(now.time_since_epoch()).count());
    const bool isDue =
        lastShown_ ? now - *lastShown_ >= std::chrono::milliseconds(inPlace ? 100 : 5000) : inPlace;
    if (isDue || !lastShown_) lastShown_ = now;
    if (!isDue) return;
    const std::string line =
        concat("Reading the prompt: ", done, " of ", total, " tokens", left.empty() ? "" : ", ", left);
    std::cerr << (inPlace ? concat(eraseLine, line, "\r") : line + "\n");
}

void PromptProgress::erase() {
    if (lastShown_ && standardErrorIsTerminal()) std::cerr << eraseLine;
    lastShown_.reset();
    timeLeft_ = {};
}

}  // namespace layerlane::cli
