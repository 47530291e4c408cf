#pragma once

#include <functional>

#include "core/models/families/llama_like.h"
#include "core/models/parts/hyper_connection.h"

namespace layerlane {

/// Builds a LlamaLike whose blocks pass on several streams.
struct StreamDecoder {
    StreamShape streams;
    std::function<void(StreamBlock& block, int64_t layer)> fillBlock;
    /// The steps before and after the blocks, but for the embedding.
    struct Ends {
        Steps before;
        Steps after;
    };
    /// Adds the children that follow the blocks in the stack.
    std::function<Ends(Stack& stack)> addEnds;

    /// The blocks get keyword::ids.
    std::unique_ptr<Model> build(const LlamaLike& model) const;
};

/// Adds a block's two norms and its two HyperConnections, and makes it run them.
void finishHyperBlock(StreamBlock& block, const LlamaLike& model, const HyperShape& shape, Module& attention,
                      Module& feedForward);

/// swiglu_limit, as in MlpShape::limit.
double readMlpLimit(const JsonView& config);

}  // namespace layerlane
