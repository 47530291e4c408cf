#pragma once

#include <vector>

#include "core/engine/batches/tensor_spool.h"
#include "core/engine/open/open_model.h"
#include "core/plan/machine/machine.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// Has a model read the same samples again and again, and says how its answers differ from the first time.
/// Use it in inference mode, with the model placed for shape().
class SampleReader {
public:
    /// The samples share this many tokens.
    static constexpr int64_t mostTokens = 512;
    static constexpr size_t mostSamples = 8;

    /// Throws InputError for a sample that a run on `machine` would refuse. The model must outlive this.
    SampleReader(OpenModel& model, const Workload& workload, const Machine& machine);

    RunShape shape() const;
    int64_t tokens() const;

    /// Has the model write on from each sample that fills less than half of its share.
    void lengthenShortSamples(const Progress& progress);
    void readForReference();
    /// The mean KL divergence of the next token from the reference's, over all positions.
    double readForDivergence();

private:
    /// [tokens, vocabulary].
    at::Tensor logitsOf(const std::vector<int64_t>& sample) const;

    OpenModel& model_;
    std::vector<std::vector<int64_t>> samples_;
    int64_t tokensEach_ = 0;
    TensorSpool spool_;
    std::vector<TensorSpool::Entry> references_;
};

}  // namespace layerlane
