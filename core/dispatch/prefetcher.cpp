#include "core/dispatch/prefetcher.h"

#include "core/device/host_allocator.h"

namespace layerlane {
namespace {

at::Tensor readDiskWeight(const DiskWeight& weight) {
    const HostUseScope notActivations(HostUse::SetAside);
    return weight.source->read(weight.name);
}

}  // namespace

Prefetcher::Prefetcher(int64_t readAhead) : readAhead_(readAhead) {
    if (readAhead > 0) worker_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

at::Tensor Prefetcher::take(const DiskWeight& weight) {
    if (lastTaken_ != nullptr) successors_[lastTaken_] = &weight;
    lastTaken_ = &weight;
    bytesRead_ += weight.source->bytesOnDisk(weight.name);

    std::unique_lock lock(mutex_);
    if (queue_.empty() || queue_.front().weight != &weight) {
        bytesRead_ += discardQueue(lock);
        at::Tensor tensor = readDiskWeight(weight);
        fillQueue();
        return tensor;
    }
    changed_.wait(lock, [this] { return finished_ > 0; });
    Read read = std::move(queue_.front());
    queue_.pop_front();
    --finished_;
    queuedBytes_ -= weight.bytes;
    if (read.failure) std::rethrow_exception(read.failure);
    fillQueue();
    return std::move(read.tensor);
}

void Prefetcher::settle() {
    std::unique_lock lock(mutex_);
    discardQueue(lock);
    lastTaken_ = nullptr;
}

int64_t Prefetcher::discardQueue(std::unique_lock<std::mutex>& lock) {
    queue_.resize(finished_ + (reading_ ? 1 : 0));
    changed_.wait(lock, [this] { return !reading_; });
    int64_t wasted = 0;
    for (const Read& read : queue_) wasted += read.weight->source->bytesOnDisk(read.weight->name);
    queue_.clear();
    finished_ = 0;
    queuedBytes_ = 0;
    return wasted;
}

void Prefetcher::fillQueue() {
    while (readAhead_ > 0 && queue_.size() < successors_.size()) {
        const auto next = successors_.find(queue_.empty() ? lastTaken_ : queue_.back().weight);
        if (next == successors_.end() || queuedBytes_ + next->second->bytes > readAhead_) break;
        queue_.push_back({next->second});
        queuedBytes_ += next->second->bytes;
    }
    changed_.notify_all();
}

void Prefetcher::work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return finished_ < queue_.size(); }) &&
           !stop.stop_requested()) {
        Read read{queue_[finished_].weight};
        reading_ = true;
        lock.unlock();
        try {
            read.tensor = readDiskWeight(*read.weight);
        } catch (...) {
            read.failure = std::current_exception();
        }
        lock.lock();
        queue_[finished_++] = std::move(read);
        reading_ = false;
        changed_.notify_all();
    }
}

}  // namespace layerlane
