#include "core/models/parts/mlp.h"

#include <ATen/ATen.h>

#include "core/models/parts/transposed_linear.h"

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
    const int64_t working =
        ((isJoined ? 3 + shape_.activation.copies : 3) + (shape_.limit > 0 ? 1 : 0)) * inner;
    ModuleDemands own{.inputBytes = bytes(shape_.hidden),
                      .outputBytes = down_->demands().outputBytes,
                      .cpuWorkingBytes = working,
                      .gpuWorkingBytes = working,
                      .heldBytes = {{down_->name(), inner}},
                      .calls = calls()};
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

Value GatedMlp::forward(Arguments& arguments) {
    const at::Tensor& hidden = arguments.tensor(0);
    at::Tensor inner;
    if (Module* joined = shared().joined()) {
        const at::Tensor both = (*joined)(hidden);
        const std::vector<at::Tensor> halves =
            shape_.isInterleaved ? both.unflatten(-1, {-1, 2}).unbind(-1) : shared().split(both);
        inner = activate(halves[0]);
        inner = inner * limitedUp(halves[1]);
    } else {
        inner = activate(shared().part(0)(hidden));
        inner = inner * limitedUp(shared().part(1)(hidden));
    }
    return (*down_)(std::move(inner));
}

Steps addPlainMlp(Composite& parent, const MlpShape& shape, const char* up, const char* down,
                  const char* activation) {
    Module& widen = parent.addLinear(up, shape.hidden, shape.inner, shape.bias);
    Module& narrow = parent.addLinear(down, shape.inner, shape.hidden, shape.bias);
    return {widen, parent.addActivation(activation, shape.activation, shape.inner), narrow};
}

}  // namespace layerlane
