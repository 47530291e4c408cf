#include "core/models/parts/mlp.h"

#include <ATen/ATen.h>

#include "core/models/parts/transposed_linear.h"
#include "core/nn/matrix_operations.h"

namespace layerlane {

Module& GatedMlp::addProjection(const char* name, int64_t inputs, int64_t outputs) {
    if (!shape_.isTransposed) return addLinear(name, inputs, outputs, shape_.bias);
    return add<TransposedLinear>(name, inputs, outputs, LinearOptions{shape_.bias, dtype()});
}

GatedMlp& GatedMlp::addChildren(const Names& names, const std::function<Module&(Composite&)>& addDown) {
    if (names.up == nullptr) {
        sharedInput() = SharedInput(addProjection(names.gate, shape_.hidden, 2 * shape_.inner),
                                    {shape_.inner, shape_.inner});
    } else {
        Module& gate = addProjection(names.gate, shape_.hidden, shape_.inner);
        Module& up = addProjection(names.up, shape_.hidden, shape_.inner);
        sharedInput() = SharedInput(*this, {&gate, &up}, "gate_up_proj");
    }
    down_ = addDown ? &addDown(*this) : &addProjection(names.down, shape_.inner, shape_.hidden);
    if (names.dropout != nullptr) addDropout(names.dropout);
    if (names.activation != nullptr)
        activation_ = &addActivation(names.activation, shape_.activation, shape_.inner);
    return *this;
}

ModuleDemands GatedMlp::demands() const {
    const int64_t inner = bytes(shape_.inner);
    const bool isJoined = shared().joined() != nullptr;
    // An activation may make its input contiguous first.
    const int64_t working = ((isJoined ? 4 : 3) + (shape_.limit > 0 ? 1 : 0)) * inner;
    ModuleDemands own{.inputBytes = bytes(shape_.hidden),
                      .outputBytes = down_->demands().outputBytes,
                      .cpuWorkingBytes = working,
                      .gpuWorkingBytes = working,
                      .heldBytes = {{down_->name(), inner}},
                      .calls = calls(),
                      .launches = 0};
    if (activation_ != nullptr)
        own.heldBytes[activation_->name()] = (isJoined ? 2 * inner : inner) + (shape_.limit > 0 ? inner : 0);
    if (!isJoined) own.heldBytes[shared().part(1).name()] = inner;
    return own;
}

at::Tensor GatedMlp::activate(const at::Tensor& gate) const {
    const at::Tensor limited = shape_.limit > 0 ? gate.clamp_max(shape_.limit) : gate;
    return activation_ != nullptr ? (*activation_)(limited) : shape_.activation(limited);
}

at::Tensor GatedMlp::limitedUp(const at::Tensor& up) const {
    if (shape_.limit == 0) return shape_.upOffset != 0 ? up + shape_.upOffset : up;
    const at::Tensor limited = up.clamp(-shape_.limit, shape_.limit);
    return shape_.upOffset != 0 ? limited.add_(shape_.upOffset) : limited;
}

bool GatedMlp::gatesAtOnce(const at::Tensor& input) const {
    return gpu::suitsKernels(input) && shape_.activation.curve.curve != gpu::Curve::None &&
           (activation_ == nullptr || activation_->hooks().mayBeSkipped(input.device()));
}

std::optional<gpu::InnerWeights> GatedMlp::unwatchedInner(const at::Tensor& input) const {
    if (!gatesAtOnce(input)) return std::nullopt;
    if (const Module* joined = shared().joined()) {
        const auto both = unwatchedWeights(*joined, input);
        if (!both || both->rowsAreInputs) return std::nullopt;
        return gpu::InnerWeights::ofJoined(shape_.gating(), *both, shape_.isInterleaved);
    }
    auto gate = unwatchedWeights(shared().part(0), input);
    auto up = gate ? unwatchedWeights(shared().part(1), input) : std::nullopt;
    if (!gate || !up) return std::nullopt;
    return gpu::InnerWeights{shape_.gating(), std::move(*gate), std::move(*up)};
}

at::Tensor GatedMlp::innerOf(const at::Tensor& hidden) const {
    if (auto weights = unwatchedInner(hidden);
        weights && weights->suitsKernelFor(hidden.scalar_type(), gpu::tokensOf(hidden)))
        return gpu::compute(gpu::GatedProductCall{hidden.contiguous(), std::move(*weights)});
    std::vector<at::Tensor> halves;
    if (Module* joined = shared().joined()) {
        const at::Tensor both = (*joined)(hidden);
        halves = shape_.isInterleaved ? both.unflatten(-1, {-1, 2}).unbind(-1) : shared().split(both);
    }
    const auto half = [&](size_t index) {
        return halves.empty() ? shared().part(index)(hidden) : halves[index];
    };
    if (gatesAtOnce(hidden)) return gpu::compute(gpu::GatingCall{shape_.gating(), half(0), half(1)});
    const at::Tensor active = activate(half(0));
    return active * limitedUp(half(1));
}

Value GatedMlp::forward(Arguments& arguments) {
    return (*down_)(innerOf(arguments.tensor(0)));
}

Steps addPlainMlp(Composite& parent, const MlpShape& shape, const char* up, const char* down,
                  const char* activation) {
    Module& widen = parent.addLinear(up, shape.hidden, shape.inner, shape.bias);
    Module& narrow = parent.addLinear(down, shape.inner, shape.hidden, shape.bias);
    return {widen, parent.addActivation(activation, shape.activation, shape.inner), narrow};
}

}  // namespace layerlane
