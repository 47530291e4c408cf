// The one file compiled with OpenMP. Its threads are LibTorch's too.

#include "core/kernels/cpu/threads.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <utility>

#include "core/base/platform/thread_allowance.h"
#include "core/base/statistics.h"

namespace layerlane {
namespace {

std::atomic<bool> makesWay = false;
/// LibTorch's number of threads while that is being held lower, and otherwise 0.
thread_local int threadsBeforeLimit = 0;

/// at::set_num_threads() would also start another pool of threads anew.
void setThreadsOfRegions([[maybe_unused]] int threads) {
#ifdef _OPENMP
    omp_set_num_threads(threads);
#endif
}

void limitLibTorch(bool limits) {
    if (limits == (threadsBeforeLimit > 0) || !makesWay || at::in_parallel_region()) return;
    if (limits) threadsBeforeLimit = at::get_num_threads();
    setThreadsOfRegions(limits ? threadsInUse() : std::exchange(threadsBeforeLimit, 0));
}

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
    // The load is known only from the second reading on.
    threadsInUse();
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
    if (threadsBeforeLimit == 0) return allowance.threadsOutOf(at::get_num_threads());
    const int threads = allowance.threadsOutOf(threadsBeforeLimit);
    setThreadsOfRegions(threads);
    return threads;
}

LibTorchThreads::LibTorchThreads(bool limits) : wasLimited_(threadsBeforeLimit > 0) {
    limitLibTorch(limits);
}

LibTorchThreads::~LibTorchThreads() {
    limitLibTorch(wasLimited_);
}

bool splitsBetweenVectors(int64_t elements) {
    // Two of the widest vectors, and the fewest elements that LibTorch gives a thread.
    constexpr int64_t step = 128;
    constexpr int64_t grain = 32768;
    const int64_t mostParts = std::max<int64_t>((elements + grain - 1) / grain, 1);
    return std::ranges::all_of(
        std::array{at::get_num_threads(), std::max(threadsBeforeLimit, 1)}, [&](int64_t threads) {
            return elements % (step * threads) == 0 && elements % (step * std::min(threads, mostParts)) == 0;
        });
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
