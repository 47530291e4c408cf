#pragma once

#include <array>
#include <vector>

#include "core/base/json_view.h"
#include "core/models/parts/composite.h"

namespace layerlane {

/// How a token and those just before it choose rows of a table. Each head hashes the last two tokens, or
/// three, and so on, into a range of rows of its own.
struct NGramShape {
    /// The most tokens that one hash takes.
    int64_t longest = 3;
    int64_t headsOfEachLength = 8;
    /// Of all the heads' rows together.
    int64_t width = 0;
    /// No hash looks back past this token, which also stands for padding and for what precedes a sequence.
    int64_t boundary = 0;
    /// One for each token of a hash, from the latest back.
    std::vector<int64_t> multipliers;
    /// Each head's number of rows, and the first of them.
    std::vector<int64_t> sizes;
    std::vector<int64_t> offsets;
    int64_t rows = 0;
    /// How many tensors a checkpoint cuts the table into.
    int64_t shards = 1;

    int64_t heads() const { return (longest - 1) * headsOfEachLength; }

    /// Reads the shape of a model's table with that number, counted from 0.
    static NGramShape read(const JsonView& config, int64_t vocabulary, int64_t hidden, int64_t number);
};

/// From ids [batch, tokens] to each head's row, side by side. The table is far too large to be read whole, so
/// it is made of Embeddings: one, or one for each of the checkpoint's shards.
class NGramEmbedding final : public Composite {
public:
    NGramEmbedding(Origin origin, NGramShape shape)
        : Composite(std::move(origin)), shape_(std::move(shape)) {}
    void addChildren();

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;
    bool checksGuesses() const override { return false; }

protected:
    Value forward(Arguments& arguments) override;

private:
    /// Each token's id after those of the tokens before it, as [batch, longest - 1 + tokens] on the CPU.
    at::Tensor idsWithHistory(const Arguments& arguments) const;
    /// As [heads, batch × tokens], on the CPU.
    at::Tensor rowsFor(const at::Tensor& ids) const;

    NGramShape shape_;
    /// The multipliers, sizes and offsets, which a checkpoint may override.
    std::array<Weight*, 3> constants_{};
    Module* table_ = nullptr;
};

}  // namespace layerlane
