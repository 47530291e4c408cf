#include "core/models/parts/norms.h"

#include <ATen/ATen.h>

#include "core/kernels/block_steps.h"

namespace layerlane {
namespace {

/// Where a norm cannot be done in one pass, it works in two float32 copies.
int64_t normalisingBytes(const NormShape& shape) {
    return shape.groups * (8 * shape.width + 16);
}

}  // namespace

WideNorm::WideNorm(Origin origin, const NormShape& shape, Scale scale)
    : Composite(std::move(origin)),
      shape_(shape),
      scale_(scale),
      weight_(scale != Scale::None ? &addWeight("weight", {shape.width}) : nullptr) {}

ModuleDemands WideNorm::demands() const {
    const int64_t output = bytes(shape_.groups * shape_.width);
    const bool takesOnePass = suitsVectorSteps(dtype(), shape_.width);
    return {.inputBytes = output,
            .outputBytes = output,
            // A head's input may be made contiguous first.
            .cpuWorkingBytes = takesOnePass ? output * (shape_.groups > 1 && !shape_.isContiguous ? 2 : 1)
                                            : normalisingBytes(shape_),
            .gpuWorkingBytes = normalisingBytes(shape_),
            .operators = takesOnePass ? 2 : 8,
            .launches = scale_ == Scale::OnePlusWeight ? 6 : 1};
}

Value WideNorm::forward(Arguments& arguments) {
    return normalisedWide(arguments.tensor(0), weight_ != nullptr ? weight_->get() : at::Tensor(),
                          shape_.epsilon, scale_ == Scale::OnePlusWeight ? 1 : 0);
}

GatedNorm::GatedNorm(Origin origin, const NormShape& shape, Gate gate, Activation activation)
    : Composite(std::move(origin)),
      shape_(shape),
      gate_(gate),
      activation_(std::move(activation)),
      weight_(addWeight("weight", {shape.width * (gate == Gate::BeforeNorm ? shape.groups : 1)})) {}

ModuleDemands GatedNorm::demands() const {
    const int64_t output = bytes(shape_.groups * shape_.width);
    const int64_t general = 2 * output + normalisingBytes(shape_);
    return {.inputBytes = 2 * output,
            .outputBytes = output,
            .cpuWorkingBytes = suitsVectorSteps(dtype(), shape_.width) ? 3 * output : general,
            .gpuWorkingBytes = general,
            .operators = 4};
}

Value GatedNorm::forward(Arguments& arguments) {
    const at::Tensor& input = arguments.tensor(0);
    // LibTorch rounds an activation by its input's strides, which a move between devices changes.
    const at::Tensor gate = activation_(arguments.tensor(1).contiguous());
    if (gate_ == Gate::AfterNorm) return normalisedWide(input, weight_.get(), shape_.epsilon).mul_(gate);
    return normalisedWide(input * gate, {}, shape_.epsilon).mul_(weight_.get().view({-1, shape_.width}));
}

}  // namespace layerlane
