// The one file compiled with OpenMP. Its threads are LibTorch's too.

#include "core/kernels/cpu/threads.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>

#include "core/base/statistics.h"
#include "core/base/thread_allowance.h"

namespace layerlane {
namespace {

std::atomic<bool> makesWay = false;

/// Calls `work` on each of so many threads, of which this is one. Passes on the first exception.
void onThreads(int threads, c10::function_ref<void()> work) {
    if (threads == 1) return work();
    std::exception_ptr failure;
    std::once_flag failed;
#pragma omp parallel num_threads(threads)
    {
        try {
            work();
        } catch (...) {
            std::call_once(failed, [&] { failure = std::current_exception(); });
        }
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace

void makeWayForOtherPrograms(bool makes) {
    makesWay = makes;
}

int threadsInUse() {
    if (at::in_parallel_region()) return 1;
    if (!makesWay) return at::get_num_threads();
    // The system counts in hundredths of a second.
    constexpr double interval = 0.2;
    thread_local ThreadAllowance allowance;
    thread_local std::chrono::steady_clock::time_point lastReading;
    if (const double seconds = secondsSince(lastReading); seconds >= interval) {
        allowance.update(processorUse(), seconds);
        lastReading = std::chrono::steady_clock::now();
    }
    return allowance.threadsOutOf(at::get_num_threads());
}

void shareOut(int64_t size, int64_t piece, int64_t operations,
              c10::function_ref<void(int64_t, int64_t)> work) {
    constexpr int64_t worthSharing = 1 << 16;
    std::atomic<int64_t> next = 0;
    onThreads(operations > worthSharing && size > piece ? threadsInUse() : 1, [&] {
        for (int64_t first = next.fetch_add(piece); first < size; first = next.fetch_add(piece))
            work(first, std::min(piece, size - first));
    });
}

void waitOnEveryThread(c10::function_ref<void()> wait) {
    onThreads(threadsInUse(), wait);
}

}  // namespace layerlane
