#include "core/models/parts/channel_delta_net.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/models/parts/causal_convolution.h"
#include "core/models/parts/norms.h"
#include "core/models/parts/recurrent_state.h"

namespace layerlane {
namespace {

/// A CausalConvolution whose checkpoint has a tensor for each third of the channels.
class ConvolutionInThirds final : public Composite {
public:
    ConvolutionInThirds(Origin origin, CausalConvolution::Shape shape)
        : Composite(std::move(origin)), channels_(shape.channels) {
        shape.channels /= 3;
        for (size_t third = 0; third < thirds_.size(); ++third)
            thirds_.at(third) = &addPart<CausalConvolution>(concat("shard_", third), className(), shape);
    }

    ModuleDemands demands() const override {
        const int64_t all = bytes(channels_);
        ModuleDemands own{.inputBytes = all,
                          .outputBytes = all,
                          .cpuWorkingBytes = all + all / 3,
                          .gpuWorkingBytes = all + all / 3,
                          .operators = 7};
        for (const Module* third : thirds_) own.heldBytes[third->name()] = all + all / 3;
        return own;
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor& input = arguments.tensor(0);
        const at::Tensor output = at::empty(input.sizes(), input.options());
        int64_t first = 0;
        for (CausalConvolution* third : thirds_) {
            output.narrow(2, first, channels_ / 3)
                .copy_(third->callWithin(arguments, input.narrow(2, first, channels_ / 3).contiguous()));
            first += channels_ / 3;
        }
        return output;
    }

private:
    int64_t channels_;
    std::array<CausalConvolution*, 3> thirds_{};
};

/// From the hidden state to LinearAttention::logDecays.
class ForgetGate final : public Composite {
public:
    ForgetGate(Origin origin, ChannelDeltaShape shape)
        : Composite(std::move(origin)),
          shape_(std::move(shape)),
          bias_(addWeight("dt_bias", {shape_.heads * shape_.headSize}, at::kFloat)),
          rates_(addWeight("A_log", {shape_.heads}, at::kFloat)),
          narrow_(addLinear("f_a_proj", shape_.hidden, shape_.headSize, false)),
          widen_(addLinear("f_b_proj", shape_.headSize, shape_.heads * shape_.headSize, false)) {}

    ModuleDemands demands() const override {
        const int64_t output = 4 * shape_.heads * shape_.headSize;
        return {.inputBytes = bytes(shape_.hidden),
                .outputBytes = output,
                .cpuWorkingBytes = 2 * output,
                .gpuWorkingBytes = 2 * output,
                .heldBytes = {{widen_.name(), bytes(shape_.headSize)}},
                .operators = 6};
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor steps = widen_(narrow_(arguments.tensor(0)))
                                     .to(at::kFloat)
                                     .add_(bias_.get())
                                     .unflatten(2, {shape_.heads, -1});
        const at::Tensor rates =
            (shape_.hasGgufLayout ? rates_.get().neg() : rates_.get().exp()).unsqueeze(1);
        if (shape_.lowestLogDecay) return steps.mul_(rates).sigmoid_().mul_(*shape_.lowestLogDecay);
        return at::softplus(steps).mul_(rates.neg());
    }

private:
    ChannelDeltaShape shape_;
    Weight& bias_;
    Weight& rates_;
    Module& narrow_;
    Module& widen_;
};

}  // namespace

ChannelDeltaNet& ChannelDeltaNet::addChildren(const std::string& family) {
    const int64_t width = heads().valueWidth();
    projections_ = {&addLinear("q_proj", shape_.hidden, width, false),
                    &addLinear("k_proj", shape_.hidden, width, false),
                    &addLinear("v_proj", shape_.hidden, width, false)};
    const CausalConvolution::Shape convolution{3 * width, shape_.convolutionWidth};
    if (findInCheckpoint("conv1d.weight") != nullptr) {
        convolution_ = &addPart<CausalConvolution>("conv1d", "Conv1d", convolution);
    } else {
        convolution_ = &addPart<ConvolutionInThirds>("conv1d", "Conv1d", convolution);
    }
    decays_ = &addPart<ForgetGate>("forget_gate", family + "ForgetGate", shape_);
    strengths_ = &addLinear("b_proj", shape_.hidden, shape_.heads, false);
    gate_ = {&addLinear("g_a_proj", shape_.hidden, shape_.headSize, false),
             &addLinear("g_b_proj", shape_.headSize, width, false)};
    norm_ = &addPart<GatedNorm>("o_norm", family + "RMSNormGated",
                                NormShape{shape_.headSize, shape_.heads, shape_.epsilon},
                                GatedNorm::Gate::AfterNorm, Activation::named("sigmoid"));
    output_ = &addLinear("o_proj", width, shape_.hidden, false);
    return *this;
}

ModuleDemands ChannelDeltaNet::demands() const {
    const int64_t one = bytes(heads().valueWidth());
    const int64_t decays = decays_->demands().outputBytes;
    ModuleDemands own = recurrentDemands(shape_.hidden);
    const int64_t mixing = std::max(6 * one, 4 * one + decays + 16 * shape_.heads);
    own.cpuWorkingBytes = own.gpuWorkingBytes = own.inputBytes + mixing;
    // The input with its padding zeroed lasts throughout.
    const auto holds = [&](const Module* child, int64_t held) {
        own.heldBytes[child->name()] = own.inputBytes + held;
    };
    for (const Module* child : {projections_[0], projections_[1], projections_[2], convolution_, decays_})
        holds(child, 3 * one);
    holds(strengths_, 3 * one + decays);
    holds(gate_[0], one);
    holds(gate_[1], one + bytes(shape_.headSize));
    holds(norm_, 2 * one);
    holds(output_, 2 * one);
    return own;
}

at::Tensor ChannelDeltaNet::mix(const at::Tensor& hidden, const Arguments& arguments) const {
    const int64_t width = heads().valueWidth();
    at::Tensor mixed = at::empty({hidden.size(0), hidden.size(1), 3 * width}, hidden.options());
    for (int64_t part = 0; part < 3; ++part)
        mixed.narrow(2, part * width, width).copy_((*projections_.at(part))(hidden));
    mixed = convolution_->call({{mixed}, {{{keyword::cache, arguments.keywords[keyword::cache]}}}}).tensor();
    mixed = shape_.activation(mixed).unflatten(2, {3, shape_.heads, -1});
    return recur({.queries = mixed.select(2, 0),
                  .keys = mixed.select(2, 1),
                  .values = mixed.select(2, 2),
                  .logDecays = (*decays_)(hidden),
                  .strengths = (*strengths_)(hidden).to(at::kFloat).sigmoid()},
                 arguments);
}

Value ChannelDeltaNet::forward(Arguments& arguments) {
    const at::Tensor hidden = withPaddingZeroed(arguments.tensor(0), arguments);
    at::Tensor mixed = mix(hidden, arguments);
    const at::Tensor gate = (*gate_[1])((*gate_[0])(hidden)).view(mixed.sizes());
    mixed = norm_->call({{mixed, gate}}).tensor();
    return (*output_)(mixed.flatten(2));
}

}  // namespace layerlane
