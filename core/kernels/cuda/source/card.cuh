#pragma once

// All that the kernels need of CUDA itself. The tests have their own version of this file.

#define LAYERLANE_UNROLL _Pragma("unroll")

namespace layerlane::gpu {

inline long long threadNumber() {
    return static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
}

/// The value that another thread of the warp passes: the one whose number differs from ours in the bits of
/// `partner`. All threads of the warp must call it together.
inline float exchange(float value, int partner) {
    return __shfl_xor_sync(0xffffffff, value, partner);
}

inline float floatOfBits(unsigned bits) {
    return __uint_as_float(bits);
}

inline unsigned bitsOfFloat(float value) {
    return __float_as_uint(value);
}

inline float floatOfHalf(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

inline unsigned short halfOfFloat(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

}  // namespace layerlane::gpu
