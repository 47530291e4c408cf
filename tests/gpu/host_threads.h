#pragma once

#include <c10/util/Half.h>

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/kernels/cuda/source/arguments.h"

// What core/kernels/cuda/source/card.cuh is on a card, so that the kernels' own source runs on the CPU,
// thread by thread.
namespace layerlane::gpu {

/// Runs the threads of one warp, one after another. A thread cannot wait for what a later one passes to
/// exchange(), so the warp is run again and again, each time with what was passed the time before, until that
/// stays the same.
class HostWarp {
public:
    static inline thread_local HostWarp* running = nullptr;

    void run(Index firstThread, const std::function<void()>& kernel) {
        running = this;
        do {
            before_ = passed_;
            for (thread_ = firstThread; thread_ < firstThread + warpThreads; ++thread_) {
                passed_.at(lane()).clear();
                kernel();
            }
        } while (before_ != passed_);
        running = nullptr;
    }

    Index thread() const { return thread_; }

    float exchange(float value, int partner) {
        const size_t turn = passed_.at(lane()).size();
        passed_.at(lane()).push_back(std::bit_cast<uint32_t>(value));
        const std::vector<uint32_t>& theirs = before_.at(lane() ^ static_cast<size_t>(partner));
        return std::bit_cast<float>(turn < theirs.size() ? theirs[turn] : UINT32_MAX);
    }

private:
    size_t lane() const { return static_cast<size_t>(thread_ % warpThreads); }

    Index thread_ = 0;
    /// For each thread, the bits of what it passed, in turn.
    std::array<std::vector<uint32_t>, warpThreads> passed_;
    std::array<std::vector<uint32_t>, warpThreads> before_;
};

/// Whole blocks, as on a card.
inline void runOnHost(int64_t threads, const std::function<void()>& kernel) {
    const int64_t launched = (threads + blockThreads - 1) / blockThreads * blockThreads;
    for (int64_t first = 0; first < launched; first += warpThreads) HostWarp().run(first, kernel);
}

inline Index threadNumber() {
    return HostWarp::running->thread();
}

inline float exchange(float value, int partner) {
    return HostWarp::running->exchange(value, partner);
}

inline unsigned short halfOfFloat(float value) {
    return c10::Half(value).x;
}

}  // namespace layerlane::gpu

// After the functions that they call.
#include "core/kernels/cuda/source/product.h"
#include "core/kernels/cuda/source/rotation.h"
#include "core/kernels/cuda/source/widening.h"
