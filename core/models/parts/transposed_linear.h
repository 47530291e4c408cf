#pragma once

#include "core/nn/layers.h"

namespace layerlane {

/// A linear layer whose weight is [inputs, outputs], as some checkpoints store their experts.
class TransposedLinear final : public Module {
public:
    TransposedLinear(int64_t inputs, int64_t outputs, const LinearOptions& options);
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    Weight& weight_;
    Weight* bias_;
};

}  // namespace layerlane
