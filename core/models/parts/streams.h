#pragma once

#include <array>
#include <string>

#include "core/models/parts/chain.h"

// Decoders whose blocks pass on several residual streams instead of one. The streams lie side by side in the
// hidden state, which is [batch, tokens, streams × width].
namespace layerlane {

struct StreamShape {
    int64_t count = 1;
    int64_t width = 0;

    int64_t total() const { return count * width; }
    /// A view of the hidden state as [batch, tokens, streams, width].
    at::Tensor apart(const at::Tensor& hidden) const { return hidden.unflatten(-1, {count, width}); }
};

/// Adds the embedding of tokens, whose rows start off every stream.
Module& addStreamEmbedding(Stack& stack, const std::string& name, int64_t rows, const StreamShape& streams);

/// Joins a layer, such as attention, to the streams. Called with those, it gives a tuple of the layer's input
/// and the weights with which merge() adds the layer's output to them.
class StreamConnection : public Composite {
public:
    /// Gives the new streams.
    virtual at::Tensor merge(const at::Tensor& streams, const at::Tensor& output,
                             const at::Tensor& weights) const = 0;
    bool checksGuesses() const override { return false; }

protected:
    using Composite::Composite;
};

/// A decoder's block, each half of which reads from the streams and adds to them through a connection.
class StreamBlock final : public Composite {
public:
    struct Half {
        /// Applied to the streams themselves, before the connection.
        Steps before;
        StreamConnection* connection = nullptr;
        Steps layer;
    };

    StreamBlock(Origin origin, const StreamShape& streams)
        : Composite(std::move(origin)), streams_(streams) {}
    /// Call it after all children have been added and set up.
    void runs(Half attention, Half feedForward) { halves_ = {std::move(attention), std::move(feedForward)}; }

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    StreamShape streams_;
    std::array<Half, 2> halves_;
};

}  // namespace layerlane
