#pragma once

#include <string>
#include <vector>

#include "core/models/parts/mlp.h"

namespace layerlane {

struct MixtureShape {
    /// Of each expert.
    MlpShape expert;
    int64_t experts = 0;
    int64_t chosen = 0;
    /// Whether the weights of those chosen are scaled to add up to 1.
    bool normalises = true;
};

/// From hidden states [tokens, width], the experts chosen for each and their weights, to the weighted sum.
/// Each expert is a module, where transformers holds them all in two tensors.
class Experts final : public Composite {
public:
    Experts(Origin origin, MixtureShape shape) : Composite(std::move(origin)), shape_(std::move(shape)) {}
    void addChildren(const std::string& expertClass);

    /// How many tokens each has been given since this was last asked.
    std::vector<int64_t> takeCounts();
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    /// The same sum, without sorting or gathering tokens. `choices` is on the CPU.
    at::Tensor forOneToken(const at::Tensor& hidden, const at::Tensor& choices, const at::Tensor& weights);

    MixtureShape shape_;
    std::vector<int64_t> counts_;
};

/// A router and its experts.
class Mixture final : public Composite {
public:
    Mixture(Origin origin, MixtureShape shape) : Composite(std::move(origin)), shape_(std::move(shape)) {}
    /// `family` starts each class name.
    void addRouter(const std::string& family);
    void addExperts(const std::string& family);

    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    MixtureShape shape_;
    Module* router_ = nullptr;
    Module* experts_ = nullptr;
};

}  // namespace layerlane
