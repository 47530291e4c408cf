#pragma once

#include "core/kernels/recurrence.h"
#include "core/models/parts/composite.h"

namespace layerlane {

/// The heads of a LinearAttention.
struct RecurrentHeads {
    int64_t keyHeads = 0;
    int64_t keySize = 0;
    int64_t heads = 0;
    int64_t valueSize = 0;

    int64_t keyWidth() const { return keyHeads * keySize; }
    int64_t valueWidth() const { return heads * valueSize; }
    /// Of the queries, the keys and the values together.
    int64_t allWidth() const { return 2 * keyWidth() + valueWidth(); }
};

/// The base of the modules that mix tokens by a LinearAttention, whose state they keep.
class RecurrentMixer : public Composite {
public:
    bool takesKeywords() const override { return true; }

protected:
    RecurrentMixer(Origin origin, const RecurrentHeads& heads)
        : Composite(std::move(origin)), heads_(heads) {}

    const RecurrentHeads& heads() const { return heads_; }
    /// Adds "dt_bias" and "A_log". A GGUF has -exp(A_log) in its place.
    void addDecayWeights(bool hasGgufLayout);
    /// From a projection's [batch, tokens, heads] to the size of each step, in float32.
    at::Tensor stepSizes(const at::Tensor& projected) const;
    /// From those to LinearAttention::logDecays.
    at::Tensor logDecays(const at::Tensor& steps) const;

    /// Takes its state through the call's tokens, and gives [batch, tokens, heads, value size].
    at::Tensor recur(const LinearAttention& attention, const Arguments& arguments) const;
    /// Demands with the state and the arithmetic of that filled in.
    ModuleDemands recurrentDemands(int64_t hidden) const;

private:
    RecurrentHeads heads_;
    Weight* stepBias_ = nullptr;
    Weight* rates_ = nullptr;
    bool ratesAreLogarithms_ = true;
};

}  // namespace layerlane
