#pragma once

#include <memory>
#include <vector>

#include "core/kernels/cuda/gated_product.h"

namespace layerlane::gpu {

struct ExpertWeights {
    InnerWeights inner;
    LinearWeights down;
};

/// The experts of one layer, all on one GPU, with a table there that leads to their matrices. The chosen ones
/// can then be computed without the host learning which they are.
class ResidentExperts {
public:
    /// They compute in `dtype`.
    ResidentExperts(std::vector<ExpertWeights> experts, at::ScalarType dtype);

    /// Whether they are encoded alike, in a way that our kernels take. Nothing else may be used otherwise.
    bool suitKernels() const { return table_.defined(); }
    /// From `input` [tokens, width], and `choices` and `weights` [tokens, chosen], to the weighted sum. It
    /// adds each choice to `tally`, which has an int64 for each expert.
    at::Tensor mix(const at::Tensor& input, const at::Tensor& choices, const at::Tensor& weights,
                   const at::Tensor& tally) const;

private:
    friend struct ExpertInnerCall;
    friend struct ExpertSumCall;

    ChosenExperts chosen(const at::Tensor& choices) const;
    /// For plain(), which on a simulated GPU computes on the CPU.
    ExpertWeights plainExpert(int64_t index) const;
    /// A few rows of a few of them, on `device`.
    std::shared_ptr<const ResidentExperts> trial(c10::Device device) const;
    /// For two tokens.
    at::Tensor trialChoices(c10::Device device) const;

    std::vector<ExpertWeights> experts_;
    at::ScalarType dtype_;
    Variant innerVariant_;
    Variant downVariant_;
    at::Tensor table_;
};

/// The first of mix()'s two calls, which gives [tokens, chosen, inner]. Its tensors are contiguous.
struct ExpertInnerCall {
    using Arguments = ExpertInnerArguments;

    const ResidentExperts* experts;
    at::Tensor input;
    at::Tensor choices;
    at::Tensor tally;
    /// A trial owns its experts.
    std::shared_ptr<const ResidentExperts> owned;

    KernelOperands operands() { return {{&input, &choices}, {&tally}}; }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    ExpertInnerCall trial(c10::Device device) const;
};

/// The second.
struct ExpertSumCall {
    using Arguments = ExpertSumArguments;

    const ResidentExperts* experts;
    at::Tensor inner;
    at::Tensor choices;
    /// In float32.
    at::Tensor weights;
    std::shared_ptr<const ResidentExperts> owned;

    KernelOperands operands() { return {{&inner, &choices, &weights}}; }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    ExpertSumCall trial(c10::Device device) const;
};

}  // namespace layerlane::gpu
