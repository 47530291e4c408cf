#pragma once

#include <ATen/ATen.h>
#include <c10/core/CachingDeviceAllocator.h>

#include <vector>

#include "core/base/units.h"
#include "core/device/devices.h"
#include "core/device/gpu_backend.h"
#include "core/device/memory.h"

namespace layerlane::check {

/// Stands for another program that takes the memory of GPU 0, for as long as this exists.
class CardFiller {
public:
    /// Takes all that can be had, and gives about `leftFree` bytes back.
    explicit CardFiller(int64_t leftFree) {
        releaseCachedMemory();
        const c10::Device card = deviceOf(Lane::gpu(0));
        const int64_t before = readMemory(card).reserved;
        // A simulated card would fill RAM, so it is told to refuse instead.
        if (currentGpus() != cudaGpus()) {
            currentGpus()->limit(0, before + leftFree);
            return;
        }
        {
            const at::Tensor spared = at::empty({leftFree}, at::device(card).dtype(at::kByte));
            for (int64_t bytes = 16 * gibibyte; bytes >= 2 * mebibyte;) {
                try {
                    taken_.push_back(at::empty({bytes}, spared.options()));
                } catch (const c10::OutOfMemoryError&) {
                    bytes /= 2;
                }
            }
        }
        releaseCachedMemory();
        bytes_ = readMemory(card).reserved - before;
    }

    ~CardFiller() {
        if (currentGpus() != cudaGpus()) currentGpus()->limit(0, std::nullopt);
    }
    CardFiller(const CardFiller&) = delete;
    CardFiller& operator=(const CardFiller&) = delete;

    /// Its part in what the allocator has reserved.
    int64_t bytes() const { return bytes_; }

private:
    std::vector<at::Tensor> taken_;
    int64_t bytes_ = 0;
};

}  // namespace layerlane::check
