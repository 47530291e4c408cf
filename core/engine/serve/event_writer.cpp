#include "core/engine/serve/event_writer.h"

namespace layerlane {

EventWriter::EventWriter(Sink sink, std::function<void()> onReaderGone)
    : sink_(std::move(sink)),
      onReaderGone_(std::move(onReaderGone)),
      worker_([this](const std::stop_token& stop) { work(stop); }) {}

void EventWriter::send(const protocol::Event& event) {
    const bool droppable = std::holds_alternative<protocol::CallRecords>(event.body) ||
                           std::holds_alternative<protocol::Traced>(event.body) ||
                           std::holds_alternative<protocol::Working>(event.body);
    std::string line = protocol::encode(event);
    const std::lock_guard lock(mutex_);
    if (droppable && backlog_ > longestBacklog) return;
    backlog_ += line.size();
    lines_.push_back(std::move(line));
    changed_.notify_one();
}

void EventWriter::work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !lines_.empty(); })) {
        const std::string line = std::move(lines_.front());
        lines_.pop_front();
        backlog_ -= line.size();
        lock.unlock();
        if (!sink_(line)) onReaderGone_();
        lock.lock();
    }
}

}  // namespace layerlane
