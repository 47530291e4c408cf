#include "tests/gpu/host_threads.h"

#include <c10/util/Half.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "tests/gpu/fiber.h"

namespace layerlane::gpu {
namespace {

/// The threads of one block, each on a stack of its own. It runs one block after another.
class HostBlock {
public:
    enum class State : uint8_t { Ready, Exchanging, AtBarrier, Done };
    struct Thread {
        Fiber fiber{&HostBlock::threadBody};
        State state = State::Done;
        float value = 0;
        int partner = 0;
    };

    static inline std::unique_ptr<HostBlock> current;

    /// Gives false if the threads are left waiting for each other.
    bool run(Index firstThread, ThreadOrder order, const std::function<void()>& kernel) {
        firstThread_ = firstThread;
        isBackwards_ = order == ThreadOrder::Backwards;
        kernel_ = &kernel;
        shared_ = std::vector<std::byte>();
        do {
            for (Thread& thread : threads_) thread.state = State::Ready;
            for (int warp = 0; warp < blockWarps; ++warp) runWarp(inOrder(warp, blockWarps) * warpThreads);
        } while (areAll(threads_, State::AtBarrier));
        return areAll(threads_, State::Done);
    }

    Index threadNumber() const { return firstThread_ + running_; }
    Thread& thread() { return threads_.at(running_); }

    void pause(State state) {
        thread().state = state;
        thread().fiber.handOverTo(scheduler_);
    }

    void* sharedBytes(size_t count) {
        if (shared_.empty()) shared_.assign(count, std::byte{0xff});
        return shared_.data();
    }

private:
    static void threadBody() {
        for (;;) {
            (*current->kernel_)();
            current->pause(State::Done);
        }
    }

    static bool areAll(std::span<const Thread> threads, State state) {
        return std::ranges::count(threads, state, &Thread::state) == std::ssize(threads);
    }

    int inOrder(int index, int count) const { return isBackwards_ ? count - 1 - index : index; }

    void runWarp(int first) {
        const std::span<Thread> warp = std::span(threads_).subspan(first, warpThreads);
        for (;;) {
            for (int lane = 0; lane < warpThreads; ++lane) {
                running_ = first + inOrder(lane, warpThreads);
                scheduler_.handOverTo(thread().fiber);
            }
            if (!areAll(warp, State::Exchanging)) return;
            std::array<float, warpThreads> passed{};
            std::ranges::transform(warp, passed.begin(), &Thread::value);
            for (int lane = 0; lane < warpThreads; ++lane)
                warp[lane].value = passed.at(lane ^ warp[lane].partner);
        }
    }

    static inline Fiber scheduler_;
    std::array<Thread, blockThreads> threads_;
    std::vector<std::byte> shared_;
    const std::function<void()>* kernel_ = nullptr;
    Index firstThread_ = 0;
    int running_ = 0;
    bool isBackwards_ = false;
};

}  // namespace

void runOnHost(int64_t threads, ThreadOrder order, const std::function<void()>& kernel) {
    if (!HostBlock::current) HostBlock::current = std::make_unique<HostBlock>();
    const int64_t blocks = dividedUp(threads, blockThreads);
    for (int64_t block = 0; block < blocks; ++block) {
        const int64_t own = order == ThreadOrder::Backwards ? blocks - 1 - block : block;
        if (HostBlock::current->run(own * blockThreads, order, kernel)) continue;
        HostBlock::current.reset();
        throw std::logic_error("Some threads wait for others that never come.");
    }
}

Index threadNumber() {
    return HostBlock::current->threadNumber();
}

float exchange(float value, int partner) {
    HostBlock::Thread& thread = HostBlock::current->thread();
    thread.value = value;
    thread.partner = partner;
    HostBlock::current->pause(HostBlock::State::Exchanging);
    return thread.value;
}

void waitForBlock() {
    HostBlock::current->pause(HostBlock::State::AtBarrier);
}

void* sharedBytes(size_t count) {
    return HostBlock::current->sharedBytes(count);
}

unsigned bytesPicked(unsigned low, unsigned high, unsigned selector) {
    const uint64_t bytes = uint64_t{high} << 32 | low;
    unsigned picked = 0;
    for (int i = 0; i < 4; ++i)
        picked |= static_cast<unsigned>(bytes >> 8 * (selector >> 4 * i & 7) & 0xffU) << 8 * i;
    return picked;
}

unsigned short halfOfFloat(float value) {
    return c10::Half(value).x;
}

}  // namespace layerlane::gpu
