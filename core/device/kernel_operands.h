#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <algorithm>

namespace layerlane {

/// The tensors of a call of one of our GPU kernels. Any may be undefined, as long as one is not.
struct KernelOperands {
    using List = c10::SmallVector<at::Tensor*, 12>;

    List read;
    List changed;
    /// How often the call launches its kernel.
    int launches = 1;

    /// Those that are defined.
    List all() const {
        List defined;
        for (const List* list : {&read, &changed})
            std::ranges::copy_if(*list, std::back_inserter(defined), &at::Tensor::defined);
        return defined;
    }
};

}  // namespace layerlane
