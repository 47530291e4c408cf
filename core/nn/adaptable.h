// Public header.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/nn/module.h"

namespace layerlane {

/// A LoRA update of one layer: its output gains `scale` × B(A(input)).
struct LowRankUpdate {
    int64_t rank = 1;
    double scale = 1;
    /// Whether B has a bias.
    bool hasBias = false;
};

/// A layer whose first weight is a matrix, and to whose output a low-rank update can be added. The update's
/// two factors are its children, so the matrix stays as its checkpoint has it and each can be on any lane.
class Adaptable : public Module {
public:
    /// What a row of the matrix stands for.
    enum class RowIs : uint8_t { Output, Input, Token };

    RowIs rowIs() const { return rowIs_; }
    /// Nothing until adapt() is called.
    const std::optional<LowRankUpdate>& update() const { return update_; }
    /// The children's names, which are peft's. A is [rank, inputs] and B is [outputs, rank].
    std::string nameOfA() const { return rowIs_ == RowIs::Token ? "lora_embedding_A" : "lora_A"; }
    std::string nameOfB() const { return rowIs_ == RowIs::Token ? "lora_embedding_B" : "lora_B"; }

    /// Adds the factors. They are float32 whatever the layer is, as in peft. Call it before dispatching.
    void adapt(const LowRankUpdate& update);

protected:
    Adaptable(std::string className, RowIs rowIs) : Module(std::move(className)), rowIs_(rowIs) {}

    /// Adds the update, if there is one, to what the matrix made of `input`.
    at::Tensor withUpdate(const at::Tensor& input, at::Tensor output);
    /// Adds what that takes to the demands of the matrix alone.
    ModuleDemands withUpdate(ModuleDemands demands) const;

private:
    int64_t inputs() const { return weights().front()->peek().size(rowIs_ == RowIs::Output ? 1 : 0); }
    int64_t outputs() const { return weights().front()->peek().size(rowIs_ == RowIs::Output ? 0 : 1); }

    RowIs rowIs_;
    std::optional<LowRankUpdate> update_;
};

}  // namespace layerlane
