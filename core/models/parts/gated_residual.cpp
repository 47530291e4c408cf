#include "core/models/parts/gated_residual.h"

#include <ATen/ATen.h>

#include "core/kernels/block_steps.h"

namespace layerlane {
namespace {

class StreamNorm final : public Composite {
public:
    StreamNorm(Origin origin, GatedStreamShape shape)
        : Composite(std::move(origin)),
          shape_(std::move(shape)),
          weight_(addWeight("weight", {shape_.streams.total()})) {}

    ModuleDemands demands() const override {
        const int64_t all = shape_.streams.total();
        const int64_t working = (dtype() == at::kFloat ? 4 : 8) * all + 16 * shape_.streams.count;
        return {.inputBytes = bytes(all),
                .outputBytes = bytes(all),
                .cpuWorkingBytes = working,
                .gpuWorkingBytes = working,
                .operators = 8};
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor wide =
            normalisedInFloat32(shape_.streams.apart(arguments.tensor(0)), shape_.epsilon);
        return wide.flatten(2).mul_(weight_.get().to(at::kFloat) + 1).to(dtype());
    }

private:
    GatedStreamShape shape_;
    Weight& weight_;
};

}  // namespace

Module& addStreamNorm(Composite& parent, const std::string& name, const GatedStreamShape& shape) {
    return parent.addPart<StreamNorm>(name, shape.family + "RMSNorm", shape);
}

GatedResidual& GatedResidual::addTo(Composite& parent, const std::string& name, const GatedStreamShape& shape,
                                    bool isLast) {
    auto& added = parent.addPart<GatedResidual>(name, shape.family + "GatedResidual", shape);
    const int64_t all = shape.streams.total();
    added.norm_ = &addStreamNorm(added, "hc_norm", shape);
    added.down_ = &added.addLinear("input_mix_weight_down", all, shape.rank, false);
    added.up_ = &added.addLinear("input_mix_weight_up", shape.rank, all, false);
    if (!isLast) added.adding_ = &added.addLinear("block_inject_weight", all, shape.streams.count, false);
    return added;
}

ModuleDemands GatedResidual::demands() const {
    const int64_t all = bytes(shape_.streams.total());
    const int64_t one = bytes(shape_.streams.width);
    const int64_t working = 2 * all + one + bytes(shape_.rank);
    ModuleDemands own{.inputBytes = all,
                      .outputBytes = one,
                      .cpuWorkingBytes = working,
                      .gpuWorkingBytes = working,
                      .heldBytes = {{down_->name(), all}, {up_->name(), all + bytes(shape_.rank)}},
                      .operators = 10};
    if (adding_ == nullptr) return own;
    own.outputBytes += bytes(shape_.streams.count);
    own.heldBytes[adding_->name()] = all + one;
    return own;
}

Value GatedResidual::forward(Arguments& arguments) {
    const int64_t count = shape_.streams.count;
    const at::Tensor normalised = (*norm_)(arguments.tensor(0));
    at::Tensor mean = (*down_)(normalised).div_(count);
    mean = (*up_)(at::silu_(mean));
    mean = shape_.streams.apart(mean.sigmoid_().mul_(normalised)).sum(2).div_(count);
    if (adding_ == nullptr) return mean;
    return Value::Tuple{{mean, (*adding_)(normalised).div_(count).sigmoid_().mul_(2)}};
}

at::Tensor GatedResidual::merge(const at::Tensor& streams, const at::Tensor& output,
                                const at::Tensor& weights) const {
    return at::addcmul(shape_.streams.apart(streams), output.unsqueeze(2), weights.unsqueeze(3)).flatten(2);
}

}  // namespace layerlane
