#include "core/models/parts/delta_net.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/kernels/single_steps.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/norms.h"
#include "core/models/parts/recurrent_state.h"

namespace layerlane {

DeltaNetShape DeltaNetShape::read(const JsonView& config, int64_t hidden, double epsilon) {
    const RecurrentHeads heads{config["linear_num_key_heads"].integerOr(16, 1, config_limit::heads),
                               config["linear_key_head_dim"].integerOr(128, 1, config_limit::headSize),
                               config["linear_num_value_heads"].integerOr(32, 1, config_limit::heads),
                               config["linear_value_head_dim"].integerOr(128, 1, config_limit::headSize)};
    if (heads.heads % heads.keyHeads != 0)
        config["linear_num_value_heads"].expect(
            concat("a multiple of the ", heads.keyHeads, " heads of keys"));
    return {
        .hidden = hidden,
        .heads = heads,
        .convolutionWidth = config["linear_conv_kernel_dim"].integerOr(4, 1, config_limit::convolutionWidth),
        .activation = Activation::read(config["hidden_act"], "silu"),
        .epsilon = epsilon};
}

DeltaNet& DeltaNet::addChildren(const std::string& family) {
    const RecurrentHeads& all = heads();
    const auto project = [&](const char* name, int64_t width) {
        return &addLinear(name, shape_.hidden, width, false);
    };
    addDecayWeights(shape_.hasGgufLayout);
    convolution_ = &addPart<CausalConvolution>(
        "conv1d", "Conv1d", CausalConvolution::Shape{all.allWidth(), shape_.convolutionWidth});
    if (shape_.isJoinedByKeyHead) {
        projections_[0] = shape_.hasGgufLayout ? project("in_proj_qkv", all.allWidth())
                                               : project("in_proj_qkvz", all.allWidth() + all.valueWidth());
        if (shape_.hasGgufLayout) projections_[1] = project("in_proj_z", all.valueWidth());
        projections_[2] = project("in_proj_ba", 2 * all.heads);
    }
    norm_ = &addPart<GatedNorm>("norm", family + "RMSNormGated",
                                NormShape{all.valueSize, all.heads, shape_.epsilon},
                                GatedNorm::Gate::AfterNorm, shape_.gateActivation);
    output_ = &addLinear("out_proj", all.valueWidth(), shape_.hidden, false);
    if (!shape_.isJoinedByKeyHead)
        projections_ = {project("in_proj_qkv", all.allWidth()), project("in_proj_z", all.valueWidth()),
                        project("in_proj_b", all.heads), project("in_proj_a", all.heads)};
    return *this;
}

ModuleDemands DeltaNet::demands() const {
    const int64_t mixed = bytes(heads().allWidth());
    const int64_t values = bytes(heads().valueWidth());
    // The gate, and a few numbers for each head, last until the norm.
    const int64_t lasting = values + 32 * heads().heads;
    ModuleDemands own = recurrentDemands(shape_.hidden);
    own.cpuWorkingBytes = own.gpuWorkingBytes = own.inputBytes + lasting + values + 2 * mixed;
    const auto calls = [&](const Module* child, int64_t held) {
        if (child == nullptr) return;
        own.callOrder.push_back(child->name());
        own.heldBytes[child->name()] = held;
    };
    for (const Module* projection : projections_)
        calls(projection, own.inputBytes + (projection == projections_[0] ? 0 : lasting + mixed));
    calls(convolution_, lasting + mixed);
    calls(norm_, lasting + values);
    calls(output_, lasting + 2 * values);
    return own;
}

DeltaNet::Projected DeltaNet::project(const at::Tensor& hidden) const {
    const RecurrentHeads& all = heads();
    const auto byKeyHead = [&](const at::Tensor& joined) { return joined.unflatten(-1, {all.keyHeads, -1}); };
    Projected projected{(*projections_[0])(hidden)};
    if (projections_[1] != nullptr) {
        projected.gate = (*projections_[1])(hidden);
    } else {
        const int64_t values = all.valueWidth() / all.keyHeads;
        const std::vector<at::Tensor> parts =
            byKeyHead(projected.mixed).split_with_sizes({all.keySize, all.keySize, values, values}, -1);
        projected.mixed = at::empty({hidden.size(0), hidden.size(1), all.allWidth()}, hidden.options());
        const std::vector<at::Tensor> targets =
            projected.mixed.split_with_sizes({all.keyWidth(), all.keyWidth(), all.valueWidth()}, -1);
        for (size_t part = 0; part < targets.size(); ++part) byKeyHead(targets[part]).copy_(parts[part]);
        projected.gate = parts[3].contiguous().flatten(2);
    }
    projected.gate = projected.gate.unflatten(-1, {all.heads, -1});
    projected.strengths = (*projections_[2])(hidden);
    if (projections_[3] != nullptr) {
        projected.steps = (*projections_[3])(hidden);
    } else {
        const std::vector<at::Tensor> halves = byKeyHead(projected.strengths).chunk(2, -1);
        projected.strengths = halves[0].contiguous().flatten(2);
        projected.steps = halves[1].flatten(2);
    }
    return projected;
}

at::Tensor DeltaNet::mix(Projected& projected, const Arguments& arguments) const {
    const RecurrentHeads& all = heads();
    at::Tensor mixed = convolution_->callWithin(arguments, std::move(projected.mixed));
    mixed = shape_.activation(mixed);
    const std::vector<at::Tensor> parts =
        mixed.split_with_sizes({all.keyWidth(), all.keyWidth(), all.valueWidth()}, -1);
    return recur({.queries = parts[0].unflatten(-1, {all.keyHeads, -1}),
                  .keys = parts[1].unflatten(-1, {all.keyHeads, -1}),
                  .values = parts[2].unflatten(-1, {all.heads, -1}),
                  .logDecays = logDecays(stepSizes(projected.steps)),
                  .strengths = tokenwise(projected.strengths.to(at::kFloat), &at::sigmoid),
                  .headsAreTiled = shape_.hasGgufLayout && !shape_.isJoinedByKeyHead},
                 arguments);
}

Value DeltaNet::forward(Arguments& arguments) {
    Projected projected = project(withPaddingZeroed(arguments.tensor(0), arguments));
    const at::Tensor mixed = mix(projected, arguments);
    return (*output_)(norm_->call({{mixed, projected.gate}}).tensor().flatten(2));
}

}  // namespace layerlane
