#include "core/models/parts/mlp.h"

#include <ATen/ATen.h>

namespace layerlane {

GatedMlp& GatedMlp::addChildren(const Names& names, const std::function<Module&(Composite&)>& addDown) {
    if (names.up == nullptr) {
        sharedInput() = SharedInput(addLinear(names.gate, shape_.hidden, 2 * shape_.inner, shape_.bias),
                                    {shape_.inner, shape_.inner});
    } else {
        Module& gate = addLinear(names.gate, shape_.hidden, shape_.inner, shape_.bias);
        Module& up = addLinear(names.up, shape_.hidden, shape_.inner, shape_.bias);
        sharedInput() = SharedInput(*this, {&gate, &up}, "gate_up_proj");
    }
    down_ = addDown ? &addDown(*this) : &addLinear(names.down, shape_.inner, shape_.hidden, shape_.bias);
    if (names.dropout != nullptr) addDropout(names.dropout);
    if (names.activation != nullptr)
        activation_ = &addActivation(names.activation, shape_.activation, shape_.inner);
    return *this;
}

ModuleDemands GatedMlp::demands() const {
    const int64_t inner = bytes(shape_.inner);
    const bool isJoined = shared().joined() != nullptr;
    // An activation may make its input contiguous first.
    const int64_t working = (isJoined ? 3 + shape_.activation.copies : 3) * inner;
    ModuleDemands own{.inputBytes = bytes(shape_.hidden),
                      .outputBytes = down_->demands().outputBytes,
                      .cpuWorkingBytes = working,
                      .gpuWorkingBytes = working,
                      .heldBytes = {{down_->name(), inner}},
                      .calls = calls()};
    if (activation_ != nullptr) own.heldBytes[activation_->name()] = isJoined ? 2 * inner : inner;
    if (!isJoined) own.heldBytes[shared().part(1).name()] = inner;
    return own;
}

at::Tensor GatedMlp::activate(const at::Tensor& gate) const {
    return activation_ != nullptr ? (*activation_)(gate) : shape_.activation.body(gate);
}

Value GatedMlp::forward(Arguments& arguments) {
    const at::Tensor& hidden = arguments.tensor(0);
    at::Tensor inner;
    if (Module* joined = shared().joined()) {
        const std::vector<at::Tensor> halves = shared().split((*joined)(hidden));
        inner = activate(halves[0]);
        inner = inner * halves[1];
    } else {
        inner = activate(shared().part(0)(hidden));
        inner = inner * shared().part(1)(hidden);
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
