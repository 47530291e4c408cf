#include "core/models/parts/mamba.h"

#include <ATen/ATen.h>

#include "core/kernels/single_steps.h"
#include "core/models/parts/norms.h"
#include "core/models/parts/recurrent_state.h"

namespace layerlane {

Mamba& Mamba::addChildren(const std::string& family) {
    const RecurrentHeads& all = heads();
    addDecayWeights(shape_.hasGgufLayout);
    skip_ = &addWeight("D", {all.heads});
    activation_ = &addActivation("act", shape_.activation, all.allWidth());
    convolution_ = &addPart<CausalConvolution>(
        "conv1d", "Conv1d",
        CausalConvolution::Shape{all.allWidth(), shape_.convolutionWidth, shape_.convolutionBias});
    input_ = &addLinear("in_proj", shape_.hidden, all.valueWidth() + all.allWidth() + all.heads,
                        shape_.projectionBias);
    norm_ = &addPart<GatedNorm>("norm", family + "RMSNormGated",
                                NormShape{all.valueWidth() / all.keyHeads, all.keyHeads, shape_.epsilon},
                                GatedNorm::Gate::BeforeNorm, Activation::named("silu"));
    output_ = &addLinear("out_proj", all.valueWidth(), shape_.hidden, shape_.projectionBias);
    return *this;
}

ModuleDemands Mamba::demands() const {
    const int64_t mixed = bytes(heads().allWidth());
    const int64_t values = bytes(heads().valueWidth());
    const int64_t projected = values + mixed + 32 * heads().heads;
    ModuleDemands own = recurrentDemands(shape_.hidden);
    own.cpuWorkingBytes = own.gpuWorkingBytes = own.inputBytes + projected + 2 * mixed;
    own.callOrder = {"in_proj", "conv1d", "act", "norm", "out_proj"};
    own.heldBytes = {{"in_proj", own.inputBytes},
                     {"conv1d", projected + mixed},
                     {"act", projected + mixed},
                     {"norm", projected + 2 * values},
                     {"out_proj", projected + 2 * values}};
    return own;
}

at::Tensor Mamba::mix(const at::Tensor& projected, const at::Tensor& steps,
                      const Arguments& arguments) const {
    const RecurrentHeads& all = heads();
    at::Tensor mixed = (*activation_)(convolution_->callWithin(arguments, projected));
    // The biases have made something of the padding.
    mixed = withPaddingZeroed(mixed, arguments);
    const std::vector<at::Tensor> parts =
        mixed.split_with_sizes({all.valueWidth(), all.keyWidth(), all.keyWidth()}, -1);
    const at::Tensor values = parts[0].unflatten(-1, {all.heads, -1});
    at::Tensor output = recur({.queries = parts[2].unflatten(-1, {all.keyHeads, -1}),
                               .keys = parts[1].unflatten(-1, {all.keyHeads, -1}),
                               .values = values,
                               .logDecays = logDecays(steps),
                               .strengths = steps,
                               .isDeltaRule = false},
                              arguments);
    addProductTokenwise(output, values, skip_->get().unsqueeze(1));
    return output;
}

Value Mamba::forward(Arguments& arguments) {
    const RecurrentHeads& all = heads();
    const std::vector<at::Tensor> parts =
        (*input_)(withPaddingZeroed(arguments.tensor(0), arguments))
            .split_with_sizes({all.valueWidth(), all.allWidth(), all.heads}, -1);
    const auto byGroup = [&](const at::Tensor& flat) { return flat.unflatten(-1, {all.keyHeads, -1}); };
    const at::Tensor mixed = mix(parts[1], stepSizes(parts[2]), arguments).flatten(2);
    return (*output_)(norm_->call({{byGroup(mixed), byGroup(parts[0])}}).tensor().flatten(2));
}

}  // namespace layerlane
