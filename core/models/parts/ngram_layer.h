#pragma once

#include "core/models/parts/causal_convolution.h"
#include "core/models/parts/gated_residual.h"
#include "core/models/parts/ngram_embedding.h"

namespace layerlane {

/// From the streams to what a token's n-grams add to them: a value, as far as each stream agrees with a key,
/// and a convolution of that over the latest tokens. It needs keyword::ids.
class NGramLayer final : public Composite {
public:
    NGramLayer(Origin origin, GatedStreamShape shape)
        : Composite(std::move(origin)), shape_(std::move(shape)) {}
    NGramLayer& addChildren(const NGramShape& nGrams, int64_t convolutionWidth);

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;
    bool checksGuesses() const override { return false; }

protected:
    Value forward(Arguments& arguments) override;

private:
    at::Tensor gatedValues(const Arguments& arguments) const;

    GatedStreamShape shape_;
    Module* embedding_ = nullptr;
    Module* keys_ = nullptr;
    Module* values_ = nullptr;
    Module* keyNorm_ = nullptr;
    Module* queryNorm_ = nullptr;
    Module* convolutionNorm_ = nullptr;
    CausalConvolution* convolution_ = nullptr;
};

}  // namespace layerlane
