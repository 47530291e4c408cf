// Public header.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/nn/module.h"

namespace layerlane {

/// The settings of one layer's LoRA update, which adds `scale` × B(A(input)) to the layer's output.
struct LowRankUpdate {
    int64_t rank = 1;
    double scale = 1;
    /// Whether B has a bias.
    bool hasBias = false;
};

/// The base of the layers that can take a LoRA adapter: those whose first weight is a matrix. The adapter's
/// two matrices, the factors A and B, become child modules. So the layer's own matrix is never changed, and
/// each of the three can be on any lane.
class Adaptable : public Module {
public:
    /// What each row of the matrix belongs to: an output (Linear), an input (Conv1D) or a token (Embedding).
    enum class RowIs : uint8_t { Output, Input, Token };

    RowIs rowIs() const { return rowIs_; }
    /// The update that adapt() added; empty before that.
    const std::optional<LowRankUpdate>& update() const { return update_; }
    /// The names of the two children, as peft has them. A is [rank, inputs] and B is [outputs, rank].
    std::string nameOfA() const { return rowIs_ == RowIs::Token ? "lora_embedding_A" : "lora_A"; }
    std::string nameOfB() const { return rowIs_ == RowIs::Token ? "lora_embedding_B" : "lora_B"; }

    /// Adds the factors as children, whose weights still have to be loaded. As in peft, they are float32
    /// whatever the layer's dtype. Call it once, before dispatching.
    void adapt(const LowRankUpdate& update);

protected:
    Adaptable(std::string className, RowIs rowIs) : Module(std::move(className)), rowIs_(rowIs) {}

    /// Adds the update for `input` to `output` in place, and returns `output`. Does nothing if the layer has
    /// no update. A subclass passes the result of its forward through this.
    at::Tensor withUpdate(const at::Tensor& input, at::Tensor output);
    /// Returns `demands`, which describe the layer without an adapter, plus the update's memory and
    /// operators.
    ModuleDemands withUpdate(ModuleDemands demands) const;

private:
    int64_t inputs() const { return weights().front()->peek().size(rowIs_ == RowIs::Output ? 1 : 0); }
    int64_t outputs() const { return weights().front()->peek().size(rowIs_ == RowIs::Output ? 0 : 1); }

    RowIs rowIs_;
    std::optional<LowRankUpdate> update_;
};

}  // namespace layerlane
