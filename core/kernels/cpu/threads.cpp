// The one file compiled with OpenMP, without which at::parallel_for runs on a single thread.

#include "core/kernels/cpu/threads.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>

namespace layerlane {

void shareOut(int64_t size, int64_t piece, int64_t operations,
              c10::function_ref<void(int64_t, int64_t)> work) {
    constexpr int64_t worthSharing = 1 << 16;
    std::atomic<int64_t> next = 0;
    const int64_t pieces = operations > worthSharing ? (size + piece - 1) / piece : 1;
    at::parallel_for(0, pieces, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
        for (int64_t first = next.fetch_add(piece); first < size; first = next.fetch_add(piece))
            work(first, std::min(piece, size - first));
    });
}

void waitOnEveryThread(c10::function_ref<void()> wait) {
    at::parallel_for(0, at::get_num_threads(), 1, [&](int64_t /*begin*/, int64_t /*end*/) { wait(); });
}

}  // namespace layerlane
