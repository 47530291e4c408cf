#include "app/cli/interruption.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>

namespace layerlane::cli {
namespace {

/// 0 until one comes.
std::atomic<int> interruptingSignal = 0;

void handleInterruptionsBy(void (*handler)(int)) {
    for (const int number : {SIGINT, SIGTERM}) {
        // A shell that starts a job in the background has it ignore Ctrl+C, which stays so.
        if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
    }
}

}  // namespace

Interruption::Interruption() {
    interruptingSignal = 0;
    handleInterruptionsBy([](int received) {
        interruptingSignal = received;
        std::signal(received, SIG_DFL);
    });
    watcher_ = std::jthread([this](const std::stop_token& ended) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any pause;
        while (!ended.stop_requested() && interruptingSignal == 0)
            pause.wait_for(lock, ended, std::chrono::milliseconds(50), [] { return false; });
        if (interruptingSignal != 0) source_.request_stop();
    });
}

void Interruption::passOn() {
    if (interruptingSignal != 0) std::raise(interruptingSignal);
}

void Interruption::passOnTermination() {
    if (interruptingSignal != SIGINT) passOn();
}

Interruption::~Interruption() {
    handleInterruptionsBy(SIG_DFL);
}

}  // namespace layerlane::cli
