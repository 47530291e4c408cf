#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace layerlane {

/// While this is on, work is shared among no more threads than other programs leave processors for. That
/// changes no result. It is off at first.
void makeWayForOtherPrograms(bool makes);
/// How many threads a job would be shared among now.
int threadsInUse();

/// While one that `limits` is the latest to exist on this thread, LibTorch's own operators keep to
/// threadsInUse() too. Otherwise they take all threads, as those must whose rounding depends on how their
/// work is split.
class LibTorchThreads {
public:
    explicit LibTorchThreads(bool limits);
    ~LibTorchThreads();
    LibTorchThreads(const LibTorchThreads&) = delete;
    LibTorchThreads& operator=(const LibTorchThreads&) = delete;

private:
    bool wasLimited_;
};

/// Whether LibTorch cuts an operator on so many contiguous elements only between its vectors, with the
/// threads in use and with all. It then rounds alike with both.
bool splitsBetweenVectors(int64_t elements);

/// Splits [0, size) into ranges of `piece` items, calls `work` on each from LibTorch's threads, and returns
/// when all are done. Each thread takes the next range when it is free, so one that loses its core to a disk
/// reader does not delay the rest. `operations` is the whole job's rough count of multiplications; a small
/// job runs on the calling thread alone.
void shareOut(int64_t size, int64_t piece, int64_t operations,
              c10::function_ref<void(int64_t first, int64_t count)> work);

/// Calls `wait` on each of LibTorch's threads, so that they all sleep until it returns. Otherwise they spin
/// for milliseconds between jobs, on cores that a virtual disk may need.
void waitOnEveryThread(c10::function_ref<void()> wait);

}  // namespace layerlane
