#pragma once

// All that the kernels need of CUDA itself. The tests have their own version of this file.

namespace layerlane::gpu {

inline long long threadNumber() {
    return static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
}

/// The value that another thread of the warp passes: the one whose number differs from ours in the bits of
/// `partner`. All threads of the warp must call it together.
inline float exchange(float value, int partner) {
    return __shfl_xor_sync(0xffffffff, value, partner);
}

/// Returns once every thread of the block has called it.
inline void waitForBlock() {
    __syncthreads();
}

/// Memory that the threads of a block have in common. It starts with any contents.
template <typename Contents>
Contents& sharedMemory() {
    __shared__ Contents contents;
    return contents;
}

/// Each of the four low digits of `selector`, in base 16, picks one of the eight bytes of `low` and `high`.
inline unsigned bytesPicked(unsigned low, unsigned high, unsigned selector) {
    return __byte_perm(low, high, selector);
}

inline unsigned short halfOfFloat(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

}  // namespace layerlane::gpu
