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

inline unsigned short halfOfFloat(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

}  // namespace layerlane::gpu
