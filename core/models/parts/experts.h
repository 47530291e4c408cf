#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/kernels/cuda/resident_experts.h"
#include "core/models/parts/mlp.h"
#include "core/models/parts/router.h"

namespace layerlane {

struct MixtureShape {
    /// Of each expert.
    MlpShape expert;
    RouterRules router;
    /// What an expert is made of: gate_proj, up_proj and down_proj; gate_up_proj and down_proj; or, with no
    /// gate, up_proj and down_proj.
    enum class Projections : uint8_t { Apart, Joined, Ungated } projections = Projections::Apart;
    /// Whether a router's weight multiplies an expert's input, as in Llama 4, rather than its output.
    bool weighsInputs = false;
};

/// From hidden states [tokens, width], the experts chosen for each and their weights, to the weighted sum.
/// Each expert is a module, where transformers holds them all in two tensors.
class Experts final : public Composite {
public:
    Experts(Origin origin, MixtureShape shape) : Composite(std::move(origin)), shape_(std::move(shape)) {}
    /// Adds one to `parent`, with its experts. `family` starts each class name.
    static Experts& addTo(Composite& parent, const std::string& family, const MixtureShape& shape);

    /// Calls it with what a router has returned.
    at::Tensor callRouted(const at::Tensor& tokens, const Value& routed);
    /// How many tokens each has been given since forgetCounts(), and for how many of those its weights had to
    /// be fetched. The first waits for a GPU that has been counting.
    const std::vector<int64_t>& counts();
    const std::vector<int64_t>& misses() const { return misses_; }
    void forgetCounts();
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    Composite& addExpert(const std::string& name, const std::string& className);
    /// One expert's weighted output, in float32. `weights` are [tokens, 1].
    at::Tensor weighted(size_t expert, at::Tensor tokens, const at::Tensor& weights) const;
    /// Nothing if the expert has to be called; see unwatchedWeights().
    std::optional<gpu::ExpertWeights> unwatched(size_t expert, const at::Tensor& hidden) const;
    /// Null unless a GPU can compute those that this input chooses together.
    std::shared_ptr<const gpu::ResidentExperts> residentFor(const at::Tensor& hidden);
    const at::Tensor& tallyOn(c10::Device gpu);
    /// The sum for one token, without sorting or gathering. `choices` is on the CPU.
    at::Tensor forOneToken(const at::Tensor& hidden, const at::Tensor& choices,
                           const at::Tensor& weights) const;
    /// Tells the chosen experts that they will be called, so that missing weights are fetched together.
    void announce(std::span<const int64_t> tokensOf);

    MixtureShape shape_;
    std::vector<int64_t> counts_;
    std::vector<int64_t> misses_;
    /// Which of the experts that were last announced await their weights.
    std::vector<bool> isAwaited_;
    /// The choices that a GPU has counted since counts(). Undefined if there are none.
    at::Tensor tally_;
    /// The expert that last had to be called, and so is the first to be asked again.
    size_t obstacle_ = 0;
};

}  // namespace layerlane
