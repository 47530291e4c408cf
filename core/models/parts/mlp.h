#pragma once

#include <functional>
#include <string>

#include "core/models/parts/chain.h"
#include "core/models/parts/shared_input.h"

namespace layerlane {

struct MlpShape {
    int64_t hidden = 0;
    int64_t inner = 0;
    Activation activation;
    bool bias = false;
};

/// down(activation(gate(x)) × up(x)).
class GatedMlp final : public HasSharedInput {
public:
    /// With no name for `up`, `gate` gives both, the gate first. With none for `activation`, it is no module.
    struct Names {
        const char* gate = "gate_proj";
        const char* up = "up_proj";
        const char* down = "down_proj";
        const char* activation = "act_fn";
        const char* dropout = nullptr;
    };

    GatedMlp(Origin origin, MlpShape shape) : HasSharedInput(std::move(origin)), shape_(std::move(shape)) {}
    /// `addDown` adds the last projection, if that is not a plain Linear.
    GatedMlp& addChildren(const Names& names, const std::function<Module&(Composite&)>& addDown = {});

    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    at::Tensor activate(const at::Tensor& gate) const;

    MlpShape shape_;
    Module* down_ = nullptr;
    Module* activation_ = nullptr;
};

/// Adds up, down and the activation to `parent`, in that order, and gives the steps that run them.
Steps addPlainMlp(Composite& parent, const MlpShape& shape, const char* up, const char* down,
                  const char* activation);

}  // namespace layerlane
