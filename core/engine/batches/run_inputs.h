#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "core/engine/open/open_model.h"
#include "core/generation/generation_config.h"
#include "core/inputs/media/recording.h"
#include "core/plan/model/workload.h"

namespace layerlane {

class TensorSpool;

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// Inputs that have been checked against the model.
struct RunInputs {
    /// [batch, tokens]: a decoder's, if there is an encoder too. Undefined for pictures.
    at::Tensor ids;
    /// The same shape, with 0 for padding; undefined if nothing is padded.
    at::Tensor padding;
    int64_t newTokens = 0;
    bool allLogits = false;
    Sampling sampling;
    /// How many of the first rows are a workload's samples; the rest repeat them. 0 if they come from
    /// elsewhere.
    int64_t samples = 0;
    /// Pictures, sounds, or the tokens of an encoder that a decoder follows, with their padding.
    at::Tensor source;
    at::Tensor sourcePadding;
    at::Tensor tokenTypes;
    /// What the model's files say about choosing tokens, and the tokenizer that its stop strings need, if
    /// any.
    GenerationConfig generation;
    const Tokenizer* tokenizer = nullptr;
    /// How many tokens a transcript may have in each window, after the opening that `newTokens` also counts.
    /// Nothing unless it has an opening to go through.
    std::optional<int64_t> transcriptTokens;
    /// For each row, the whole of a sound that is longer than `source` holds. It may be empty if none is.
    std::vector<std::optional<Recording>> recordings;
    /// All that an exported graph takes, in its order, unless it generates; and the sizes that they have.
    std::vector<at::Tensor> graphTensors;
    std::optional<RunShape> graphShape;

    /// As in RunShape.
    int64_t chunkTokens = RunShape::usualChunk;
    Speedups speedups = Speedups::unasked();
    /// Above 0, the one sequence continues the open model's kept Session, which has room for this many
    /// tokens. Only the part of the prompt that differs from what that holds is read.
    int64_t keptContext = 0;

    /// Set if `source` and `graphTensors` wait on the disk, and have only their shapes here. It reads them
    /// back.
    std::function<void(RunInputs&)> bringBack;

    /// Gives a decoder that follows an encoder its first token, and asks for new tokens by the model's rules
    /// if it generates. Then throws InputError, naming `origin`, if the tokens do not suit the model.
    void complete(const OpenModel& model, int64_t wanted, const std::string& origin);
    /// After that, loads the model's tokenizer if there are stop strings to look for.
    void prepareStopStrings(OpenModel& model);

    /// Moves its pictures, sounds or tensors to the spool, so that a budget need hold only one batch of many.
    void setAside(const std::shared_ptr<TensorSpool>& spool);
    /// A copy with whatever was set aside.
    RunInputs whole() const;

    RunShape shape() const;
    /// One row of `ids` and the tokens that were generated after it, without what was added to fill the row.
    std::vector<int64_t> withoutPadding(int64_t row, const std::vector<int64_t>& sequence) const;
};

}  // namespace layerlane
