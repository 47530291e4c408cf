#pragma once

#include <array>
#include <optional>

#include "core/models/parts/recurrent_mixer.h"

namespace layerlane {

struct ChannelDeltaShape {
    int64_t hidden = 0;
    int64_t heads = 0;
    int64_t headSize = 0;
    int64_t convolutionWidth = 4;
    /// Of the convolution's output.
    Activation activation;
    double epsilon = 1e-6;
    /// If there is one, the logarithm of each decay lies between this and 0.
    std::optional<double> lowestLogDecay;
    /// As in ModelOptions. "A_log" then holds -exp(A_log).
    bool hasGgufLayout = false;
};

/// Kimi's delta-net, in which each element of a key decays at a rate of its own.
class ChannelDeltaNet final : public RecurrentMixer {
public:
    ChannelDeltaNet(Origin origin, ChannelDeltaShape shape)
        : RecurrentMixer(std::move(origin), {shape.heads, shape.headSize, shape.heads, shape.headSize}),
          shape_(std::move(shape)) {}
    /// `family` starts the class names.
    ChannelDeltaNet& addChildren(const std::string& family);

    ModuleDemands demands() const override;
    bool checksGuesses() const override { return false; }

protected:
    Value forward(Arguments& arguments) override;

private:
    at::Tensor mix(const at::Tensor& hidden, const Arguments& arguments) const;

    ChannelDeltaShape shape_;
    /// Of the queries, the keys and the values.
    std::array<Module*, 3> projections_{};
    Module* convolution_ = nullptr;
    Module* decays_ = nullptr;
    Module* strengths_ = nullptr;
    std::array<Module*, 2> gate_{};
    Module* norm_ = nullptr;
    Module* output_ = nullptr;
};

}  // namespace layerlane
