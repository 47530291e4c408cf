#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace layerlane::simd {

/// This thread's memory to work in, aligned to a cache line. It is valid until the thread asks again.
inline float* scratchOf(int64_t floatCount) {
    thread_local std::vector<float> memory;
    constexpr int64_t line = 64 / sizeof(float);
    if (std::ssize(memory) < floatCount + line) memory.resize(static_cast<size_t>(floatCount + line));
    void* start = memory.data();
    size_t room = memory.size() * sizeof(float);
    return static_cast<float*>(std::align(line * sizeof(float), floatCount * sizeof(float), start, room));
}

}  // namespace layerlane::simd
