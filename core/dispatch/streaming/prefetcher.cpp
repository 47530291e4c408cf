#include "core/dispatch/streaming/prefetcher.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/device/activity.h"
#include "core/device/host_allocator.h"
#include "core/kernels/cpu/threads.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

constexpr int64_t blockSize = InputFile::directAlignment;
constexpr int64_t restBytes = 32 * mebibyte;

int64_t inWholeBlocks(int64_t bytes) {
    return (bytes + blockSize - 1) / blockSize * blockSize;
}

}  // namespace

void Prefetcher::expect(const DiskWeight& weight) {
    if (weight.rows() == 0) return;
    start();
    std::unique_lock lock(mutex_);
    if (lastExpected_ == nullptr) {
        successors_.clear();
        bytesRead_ += discardQueue(lock);
        weightsAhead_ = 1;
    } else {
        successors_[lastExpected_] = &weight;
    }
    lastExpected_ = &weight;
    if (next_.weight == nullptr) next_ = {&weight, 0};
    fillQueue();
}

void Prefetcher::forEachSlice(const DiskWeight& weight, const DiskWeight::Visit& visit) {
    lastExpected_ = nullptr;
    if (weight.rows() == 0) return;
    if (lastAsked_ != nullptr && settings_.readsAhead) successors_[lastAsked_] = &weight;
    lastAsked_ = &weight;
    start();

    std::unique_lock lock(mutex_);
    if (!queue_.empty() && queue_.front().position == Position{&weight, 0}) {
        --weightsAhead_;
    } else {
        bytesRead_ += discardQueue(lock);
        next_ = {&weight, 0};
    }
    try {
        for (int64_t row = 0; row < weight.rows(); row += weight.sliceRows()) {
            fillQueue();
            if (!queue_.front().isDone && successors_.contains(&weight)) rest(lock);
            const Read& read = awaitFirst(lock);
            lock.unlock();
            if (read.failure) std::rethrow_exception(read.failure);
            if (read.wasRefused && !std::exchange(hasWarned_, true)) {
                warn(concat("The system refuses direct reads of ", utf8(weight.location()->file->path()),
                            ", so the disk lane goes through the page cache. That is slower for a model "
                            "larger than RAM."));
            }
            if (auto* listener = ActivityListener::current())
                listener->wasRead(read.reader, read.begun, read.ended);
            visit(row, read.slice);
            bytesRead_ += weight.bytesOf(read.position.rows());
            lock.lock();
            queue_.pop_front();
            --begun_;
        }
    } catch (...) {
        if (!lock) lock.lock();
        discardQueue(lock);
        throw;
    }
    fillQueue();
}

void Prefetcher::settle() {
    std::unique_lock lock(mutex_);
    discardQueue(lock);
    lastAsked_ = lastExpected_ = nullptr;
    ringMemory_.reset();
}

void Prefetcher::start() {
    if (!ringMemory_.defined()) {
        const HostUseScope notActivations(HostUse::SetAside);
        ringMemory_ = at::empty({settings_.ringBytes + blockSize}, at::kByte);
        auto* const memory = static_cast<std::byte*>(ringMemory_.data_ptr());
        ring_ = memory + -reinterpret_cast<uintptr_t>(memory) % blockSize;
    }
    for (auto reader = static_cast<int>(readers_.size()); reader < readers; ++reader)
        readers_.emplace_back([this, reader](const std::stop_token& stop) { work(reader, stop); });
}

void Prefetcher::rest(std::unique_lock<std::mutex>& lock) {
    // Waking for every slice would keep the cores busy with waking. The disk has the other half of the queue
    // to go on with.
    int64_t bytes = 0;
    size_t count = 0;
    while (count < queue_.size() / 2 && bytes < restBytes) bytes += queue_[count++].length;
    if (bytes < mebibyte) return;
    awaited_ = &queue_[count - 1];
    lock.unlock();
    waitOnEveryThread([this] {
        std::unique_lock own(mutex_);
        finished_.wait(own, [this] { return awaited_->isDone; });
    });
    lock.lock();
}

Prefetcher::Read& Prefetcher::awaitFirst(std::unique_lock<std::mutex>& lock) {
    awaited_ = &queue_.front();
    finished_.wait(lock, [this] { return awaited_->isDone; });
    return queue_.front();
}

int64_t Prefetcher::discardQueue(std::unique_lock<std::mutex>& lock) {
    while (queue_.size() > begun_) queue_.pop_back();
    int64_t wasted = 0;
    for (; !queue_.empty(); queue_.pop_front(), --begun_) {
        const Position& position = awaitFirst(lock).position;
        wasted += position.weight->bytesOf(position.rows());
    }
    next_ = {};
    weightsAhead_ = 0;
    return wasted;
}

std::optional<int64_t> Prefetcher::roomFor(int64_t length) const {
    if (queue_.empty())
        return length <= settings_.ringBytes || weightsAhead_ == 0 ? std::optional<int64_t>(0) : std::nullopt;
    const int64_t oldest = queue_.front().start;
    const int64_t end = queue_.back().start + queue_.back().length;
    const bool hasWrapped = end <= oldest;
    if (end + length <= (hasWrapped ? oldest : settings_.ringBytes)) return end;
    return !hasWrapped && length <= oldest ? std::optional<int64_t>(0) : std::nullopt;
}

void Prefetcher::fillQueue() {
    // No further than once round the cycle of weights, which may be far smaller than the ring.
    while (next_.weight != nullptr && weightsAhead_ <= successors_.size() + (settings_.readsAhead ? 0 : 1)) {
        const DiskWeight& weight = *next_.weight;
        const TensorLocation* location = weight.location();
        const int64_t length = std::max(
            blockSize,
            inWholeBlocks(location != nullptr ? (location->offset + weight.bytesOf(next_.row)) % blockSize +
                                                    weight.bytesOf(next_.rows())
                                              : static_cast<int64_t>(weight.like().nbytes())));
        const auto start = roomFor(length);
        if (!start) break;
        queue_.push_back({next_, *start, length, location != nullptr && length <= settings_.ringBytes});
        queued_.notify_one();

        next_.row += weight.sliceRows();
        if (next_.row < weight.rows()) continue;
        const auto successor = successors_.find(&weight);
        next_ = {successor != successors_.end() ? successor->second : nullptr, 0};
        ++weightsAhead_;
    }
}

void Prefetcher::work(int reader, const std::stop_token& stop) {
    const HostUseScope notActivations(HostUse::SetAside);
    std::unique_lock lock(mutex_);
    while (queued_.wait(lock, stop, [this] { return begun_ < queue_.size(); }) && !stop.stop_requested()) {
        Read& read = queue_[begun_++];
        lock.unlock();
        read.reader = reader;
        read.begun = std::chrono::steady_clock::now();
        try {
            perform(read);
        } catch (...) {
            read.failure = std::current_exception();
        }
        read.ended = std::chrono::steady_clock::now();
        lock.lock();
        read.isDone = true;
        if (&read == awaited_) finished_.notify_all();
    }
}

void Prefetcher::perform(Read& read) const {
    const auto& [weight, row] = read.position;
    if (!read.usesRing) {
        read.slice = weight->readSlice(row);
        return;
    }
    const TensorLocation where = weight->locationOf(row, read.position.rows());
    const std::span<std::byte> room(ring_ + read.start, static_cast<size_t>(read.length));
    auto lead = static_cast<size_t>(where.offset % blockSize);
    if (settings_.buffered || !where.file->readDirect(where.offset - static_cast<int64_t>(lead), room)) {
        read.wasRefused = !settings_.buffered;
        lead = 0;
        where.file->read(where.offset, room.first(static_cast<size_t>(where.bytes)));
    }
    const at::ScalarType dtype = toScalarType(where.dtype);
    // A file may hold a tensor at any byte.
    if (lead % c10::elementSize(dtype) != 0)
        std::memmove(room.data(), &room[std::exchange(lead, 0)], where.bytes);
    read.slice = at::from_blob(&room[lead], where.shape, dtype);
}

}  // namespace layerlane
