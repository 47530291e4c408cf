#pragma once

#include "core/models/parts/composite.h"

namespace layerlane {

/// For each choice of an expert: its index, weight and place in the order, each in a few copies.
constexpr int64_t choiceBytes = 64;

/// How a router's logits become a choice of experts for each token, and their weights.
struct RouterRules {
    enum class Scores : uint8_t { Softmax, Sigmoid, RootOfSoftplus };

    int64_t experts = 0;
    int64_t chosen = 0;
    Scores scores = Scores::Softmax;
    /// Whether the weights of those chosen are scaled to add up to 1. They are then multiplied by `scale`.
    bool normalises = true;
    double scale = 1;
    /// The experts are in groups, which rank by their two best scores. Only the best groups are chosen from.
    int64_t groups = 1;
    int64_t keptGroups = 1;

    /// Reads the number of experts from `count`, and how many are chosen from `perToken`.
    static RouterRules read(const JsonView& count, int64_t usualCount, const JsonView& perToken,
                            int64_t usualChosen, int64_t layers);
    /// Reads the keys of DeepSeek V3's router, given their defaults: sigmoids, in groups.
    static RouterRules readGrouped(const JsonView& config, const RouterRules& usual, int64_t layers);

    /// In float32.
    at::Tensor scoresOf(const at::Tensor& logits) const;
    /// The experts for each token, [tokens, chosen]. `bias` is added to the scores; it may be undefined.
    at::Tensor choose(const at::Tensor& allScores, const at::Tensor& bias) const;
    at::Tensor weightsOf(const at::Tensor& allScores, const at::Tensor& choices) const;
    /// All three steps, as a router returns them: a tuple of the logits, the weights and the choices.
    Value route(const at::Tensor& logits, const at::Tensor& bias = {}) const;

    /// What those take for each token.
    int64_t workingBytes() const { return (groups > keptGroups ? 24 : 16) * experts + choiceBytes * chosen; }
};

/// From hidden states [tokens, width] to what RouterRules::route() gives. A second argument is a bias for the
/// choice.
class Router final : public Linear {
public:
    /// With `hasChoiceBias`, it holds that bias itself. It computes in the options' dtype, whatever its
    /// input's.
    Router(std::string className, int64_t width, const RouterRules& rules, const LinearOptions& options,
           bool hasChoiceBias = false);
    /// Adds the buffer "tid2eid", a table of each token's experts, so that the scores only weigh them. The
    /// second argument is then the tokens' ids.
    void chooseByToken(int64_t vocabulary, at::ScalarType type);
    /// Adds a placeholder for the function that makes scores, which is never called. It exists because device
    /// maps may name it.
    void addScoreFunction();
    ModuleDemands demands() const override;

    static constexpr const char* choiceBiasName = "e_score_correction_bias";

protected:
    Value forward(Arguments& arguments) override;

private:
    at::Tensor expertsOf(const at::Tensor& ids) const;

    RouterRules rules_;
    at::ScalarType dtype_;
    Weight* choiceBias_ = nullptr;
    Weight* table_ = nullptr;
};

}  // namespace layerlane
