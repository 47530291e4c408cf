#pragma once

#include "core/kernels/attending.h"
#include "core/kernels/cuda/own_kernels.h"

namespace layerlane::gpu {

/// The attention of one token of each sequence. It gives [batch, 1, heads, size].
struct TokenAttentionCall {
    using Arguments = AttentionArguments;

    /// Whether our kernel can take the call, and LibTorch would need more than one fused kernel for it.
    static bool isWanted(const Attending& rules, const at::Tensor& queries, const KeysAndValues& seen);
    static TokenAttentionCall of(Attending rules, const at::Tensor& queries, const KeysAndValues& seen);

    Attending rules;
    at::Tensor queries;
    KeysAndValues seen;
    /// Room for AttentionArguments::parts.
    at::Tensor parts;

    KernelOperands operands();
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    TokenAttentionCall trial(c10::Device device) const;
};

}  // namespace layerlane::gpu
