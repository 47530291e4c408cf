#pragma once

#include "core/kernels/attending.h"
#include "core/kernels/cuda/own_kernels.h"
#include "core/kernels/rotation.h"

namespace layerlane::gpu {

CachedHeads cachedHeadsOf(const HeadTensor& cache);

/// Turns queries and keys, and stores keys and values in their caches, in one launch. Any of the three may be
/// undefined. It gives the turned queries.
struct HeadsCall {
    using Arguments = HeadsArguments;

    /// Its heads are the queries.
    RotationCall rotation;
    /// [batch, tokens, heads, size]
    at::Tensor keys;
    at::Tensor values;
    HeadTensor keyCache;
    HeadTensor valueCache;
    /// The position of the first token.
    int64_t past = 0;

    /// By the kernel if the tensors suit it.
    at::Tensor result() const;

    KernelOperands operands();
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    HeadsCall trial(c10::Device device) const;

private:
    const at::Tensor& anyHeads() const { return values.defined() ? values : rotation.heads; }
    RotationCall ofKeys() const { return {keys, rotation.cosines, rotation.sines, rotation.pairsNeighbours}; }
};

}  // namespace layerlane::gpu
