#pragma once

#include "core/kernels/routing.h"
#include "core/models/parts/composite.h"

namespace layerlane {

/// Reads the number of experts from `count`, and how many are chosen from `perToken`.
RouterRules readRouterRules(const JsonView& count, int64_t usualCount, const JsonView& perToken,
                            int64_t usualChosen, int64_t layers);
/// Reads the keys of DeepSeek V3's router, given their defaults: sigmoids, in groups.
RouterRules readGroupedRouterRules(const JsonView& config, const RouterRules& usual, int64_t layers);

/// From hidden states [tokens, width] to a tuple of the logits, the weights and the choices. A second
/// argument is a bias for the choice.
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
