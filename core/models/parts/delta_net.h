#pragma once

#include "core/models/parts/causal_convolution.h"
#include "core/models/parts/recurrent_mixer.h"

namespace layerlane {

struct DeltaNetShape {
    int64_t hidden = 0;
    RecurrentHeads heads;
    int64_t convolutionWidth = 4;
    /// Of the convolution's output, and of the output's gate.
    Activation activation;
    Activation gateActivation = Activation::named("silu");
    double epsilon = 1e-6;
    /// Whether projections are joined as in Qwen3-Next, with all that belongs to one head of keys together.
    bool isJoinedByKeyHead = false;
    /// As in ModelOptions. Qwen3-Next's queries, keys and values then have a projection of their own, and
    /// Qwen3.5's heads are tiled.
    bool hasGgufLayout = false;

    /// Reads the "linear_" keys and hidden_act.
    static DeltaNetShape read(const JsonView& config, int64_t hidden, double epsilon);
};

/// Qwen's gated delta-net: a short convolution, the delta rule, and a gated norm.
class DeltaNet final : public RecurrentMixer {
public:
    DeltaNet(Origin origin, DeltaNetShape shape)
        : RecurrentMixer(std::move(origin), shape.heads), shape_(std::move(shape)) {}
    /// `family` starts the norm's class name.
    DeltaNet& addChildren(const std::string& family);

    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    struct Projected {
        /// The queries, the keys and the values, [batch, tokens, all of them].
        at::Tensor mixed;
        /// [batch, tokens, heads, value size].
        at::Tensor gate;
        /// [batch, tokens, heads], before their activations.
        at::Tensor strengths;
        at::Tensor steps;
    };

    Projected project(const at::Tensor& hidden) const;
    at::Tensor mix(Projected& projected, const Arguments& arguments) const;

    DeltaNetShape shape_;
    /// In the order of Projected's members. One that is null is part of the one before.
    std::array<Module*, 4> projections_{};
    CausalConvolution* convolution_ = nullptr;
    Module* norm_ = nullptr;
    Module* output_ = nullptr;
};

}  // namespace layerlane
