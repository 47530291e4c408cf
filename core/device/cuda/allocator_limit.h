#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

namespace layerlane::cuda {

/// Has LibTorch's CUDA allocator reserve no more than this share of a card, giving up what it has cached
/// first. This goes through virtual functions alone, since LibTorch's CUDA half is loaded and not linked.
inline void limitAllocator(c10::DeviceIndex card, double share) {
    using c10::cuda::CUDACachingAllocator::CUDAAllocator;
    if (auto* allocator = dynamic_cast<CUDAAllocator*>(c10::GetAllocator(c10::DeviceType::CUDA)))
        allocator->setMemoryFraction(share, card);
}

}  // namespace layerlane::cuda
