#pragma once

#include "core/models/parts/composite.h"

namespace layerlane {

struct NormShape {
    int64_t width = 0;
    /// How many vectors of that width a token has.
    int64_t groups = 1;
    double epsilon = 1e-6;
    /// Whether the vectors are known to lie side by side, and so need no copy to be brought together.
    bool isContiguous = false;
};

/// An RMS norm that applies its weight in float32, and rounds only its result.
class WideNorm final : public Composite {
public:
    /// What it multiplies by: nothing, its weight, or 1 + its weight.
    enum class Scale : uint8_t { None, Weight, OnePlusWeight };

    WideNorm(Origin origin, const NormShape& shape, Scale scale);
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    NormShape shape_;
    Scale scale_;
    Weight* weight_;
};

/// An RMS norm whose first argument is also multiplied by an activation of its second.
class GatedNorm final : public Composite {
public:
    /// After the norm, as in a delta-net, whose groups share one weight. Or before it, as in Mamba-2, whose
    /// weight covers all the groups. Either way both arguments are [batch, tokens, groups, width].
    enum class Gate : uint8_t { AfterNorm, BeforeNorm };

    GatedNorm(Origin origin, const NormShape& shape, Gate gate, Activation activation);
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    NormShape shape_;
    Gate gate_;
    Activation activation_;
    Weight& weight_;
};

}  // namespace layerlane
