#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "core/kernels/cuda/own_kernels.h"

namespace layerlane {

/// For each choice of an expert: its index, weight and place in the order, each in a few copies.
constexpr int64_t choiceBytes = 64;

/// How a router's logits become a choice of experts for each token, and their weights.
struct RouterRules {
    using Scores = gpu::Scores;

    int64_t experts = 0;
    int64_t chosen = 0;
    Scores scores = Scores::Softmax;
    /// Whether the weights of those chosen are scaled to add up to 1. They are then multiplied by `scale`.
    bool normalises = true;
    double scale = 1;
    /// The experts are in groups, which rank by their two best scores. Only the best groups are chosen from.
    int64_t groups = 1;
    int64_t keptGroups = 1;

    /// In float32.
    at::Tensor scoresOf(const at::Tensor& logits) const;
    /// The experts for each token, [tokens, chosen]. `bias` is added to the scores; it may be undefined.
    at::Tensor choose(const at::Tensor& allScores, const at::Tensor& bias) const;
    at::Tensor weightsOf(const at::Tensor& allScores, const at::Tensor& choices) const;

    struct Routed {
        at::Tensor weights;
        at::Tensor choices;
    };
    /// All three steps, which a GPU does in one kernel.
    Routed route(const at::Tensor& logits, const at::Tensor& bias) const;

    /// What those take for each token.
    int64_t workingBytes() const { return (groups > keptGroups ? 24 : 16) * experts + choiceBytes * chosen; }
};

/// That kernel's call, which gives the weights and fills `choices`. Its tensors are contiguous.
struct RoutingCall {
    using Arguments = gpu::RoutingArguments;

    RouterRules rules;
    at::Tensor logits;
    /// In float32, or undefined.
    at::Tensor bias;
    at::Tensor choices;

    KernelOperands operands() { return {{&logits, &bias}, {&choices}}; }
    gpu::KernelName name() const;
    at::Tensor launch(gpu::Launcher launcher) const;
    at::Tensor plain() const;
    RoutingCall trial(c10::Device device) const;
};

}  // namespace layerlane
