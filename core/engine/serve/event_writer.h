#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "core/report/protocol/messages.h"

namespace layerlane {

/// Writes events on a thread of its own, so that a slow reader never holds up a run.
class EventWriter {
public:
    /// Returns false once nobody is reading.
    using Sink = std::function<bool(std::string_view)>;

    /// Beyond so many unwritten bytes, records, spans and progress are dropped; other events never are.
    static constexpr size_t longestBacklog = size_t{32} << 20;

    EventWriter(Sink sink, std::function<void()> onReaderGone);

    /// From any thread.
    void send(const protocol::Event& event);
    /// Writes what is left. Nothing that is sent afterwards is written.
    void close() { worker_ = {}; }

private:
    void work(const std::stop_token& stop);

    Sink sink_;
    std::function<void()> onReaderGone_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<std::string> lines_;
    size_t backlog_ = 0;
    /// Last, so that it writes what is left before the rest goes.
    std::jthread worker_;
};

}  // namespace layerlane
