#pragma once

#include <string>

#include "core/models/model.h"

namespace layerlane {

/// The layer that some checkpoints have after their model, to guess the token after next. It is built as a
/// model of its own, of that one layer.
class DraftHead {
public:
    /// `config` and `traits` are those of the whole model. Throws InputError if its family has no such head.
    DraftHead(const JsonView& config, const ModelTraits& traits);

    /// What to give buildModel(), with ModelOptions::isDraftHead.
    const Json& config() const { return config_; }
    /// The head's own tensors among the checkpoint's, named as that model's checkpoint would have them. The
    /// table of embeddings and the last matrix are left out, since they are the whole model's.
    TensorIndex tensorsIn(const TensorIndex& checkpoint) const;

private:
    Json config_;
    /// Pairs of how a name starts in the checkpoint, and in the head. The first that matches counts, and a
    /// tensor is left out if that gives it an empty start.
    std::vector<std::pair<std::string, std::string>> starts_;
};

}  // namespace layerlane
