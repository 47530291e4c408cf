#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/kernels/cuda/gated_product.h"
#include "core/models/parts/chain.h"
#include "core/models/parts/shared_input.h"

namespace layerlane {

struct MlpShape {
    int64_t hidden = 0;
    int64_t inner = 0;
    Activation activation;
    bool bias = false;
    /// Above 0, the gate is at most this before its activation, and the up half is within ± this.
    double limit = 0;
    /// Is added to the up half after that.
    double upOffset = 0;
    /// For a joined projection: whether the gate's outputs alternate with the up half's.
    bool isInterleaved = false;
    /// Whether the matrices are stored as [inputs, outputs].
    bool isTransposed = false;

    gpu::Gating gating() const {
        return {activation.curve.curve, activation.curve.steepness, static_cast<float>(limit),
                static_cast<float>(upOffset)};
    }
};

/// down(activation(gate(x)) × up(x)).
class GatedMlp final : public HasSharedInput {
public:
    /// The children's names. If `up` is null, `gate` is one projection whose output is the gate followed by
    /// the up half. If `activation` is null, the activation is applied without a module of its own.
    struct Names {
        const char* gate = "gate_proj";
        const char* up = "up_proj";
        const char* down = "down_proj";
        const char* activation = "act_fn";
        const char* dropout = nullptr;
    };

    GatedMlp(Origin origin, MlpShape shape) : HasSharedInput(std::move(origin)), shape_(std::move(shape)) {}
    /// Adds the children. If given, `addDown` adds the last projection in place of a plain Linear.
    GatedMlp& addChildren(const Names& names, const std::function<Module&(Composite&)>& addDown = {});

    /// What makes the inner activations, if a GPU may do that without calling the children; see
    /// unwatchedWeights().
    std::optional<gpu::InnerWeights> unwatchedInner(const at::Tensor& input) const;

    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    Module& addProjection(const char* name, int64_t inputs, int64_t outputs);
    at::Tensor innerOf(const at::Tensor& hidden) const;
    /// Whether one kernel may apply the activation and multiply by the up half.
    bool gatesAtOnce(const at::Tensor& input) const;
    at::Tensor activate(const at::Tensor& gate) const;
    at::Tensor limitedUp(const at::Tensor& up) const;

    MlpShape shape_;
    Module* down_ = nullptr;
    Module* activation_ = nullptr;
};

/// Adds two Linears and an activation to `parent`, under the names given, and returns the steps that compute
/// down(activation(up(x))).
Steps addPlainMlp(Composite& parent, const MlpShape& shape, const char* up, const char* down,
                  const char* activation);

}  // namespace layerlane
