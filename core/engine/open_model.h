#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/checkpoint/model_reference.h"
#include "core/checkpoint/tensor_index.h"
#include "core/dispatch/dispatcher.h"
#include "core/models/families.h"
#include "core/plan/model_summary.h"
#include "core/text/tokenizer.h"

namespace layerlane {

/// A model built empty from its config and bound to its checkpoint. No weight is read until it is placed.
class OpenModel {
public:
    OpenModel(ModelReference reference, const Progress& progress = {});

    const ModelReference& reference() const { return reference_; }
    const ModelSummary& summary() const { return summary_; }
    const Outline& outline() const { return summary_.outline; }
    const std::vector<int64_t>& stopTokens() const { return stopTokens_; }
    CausalLm& module() const { return *module_; }

    /// Where its weights lie; empty if it has none.
    const std::vector<TensorLocation>& tensors() const { return tensors_; }
    /// Whether `path` is, or leads to, one of the files that make up the model.
    bool ownsFile(const std::filesystem::path& path) const;

    /// Both read it on first use. The first throws InputError where the second gives null.
    const Tokenizer& tokenizer();
    const Tokenizer* tokenizerIfUsable();

    /// Both throw InputError if there are no weights.
    void requireWeights() const;
    Dispatcher& dispatcher();

    /// The same model once more, empty, and the weights to dispatch it with.
    std::unique_ptr<CausalLm> buildTwin() const;
    const std::shared_ptr<WeightSource>& weights() const { return weights_; }

private:
    ModelReference reference_;
    Json config_;
    std::string configName_;
    ModelOptions options_;
    ModelSummary summary_;
    std::vector<int64_t> stopTokens_;
    std::set<std::filesystem::path> files_;
    std::vector<TensorLocation> tensors_;
    std::filesystem::path tokenizerFile_;
    std::optional<Tokenizer> tokenizer_;
    std::shared_ptr<WeightSource> weights_;
    std::unique_ptr<CausalLm> module_;
    std::unique_ptr<Dispatcher> dispatcher_;
};

}  // namespace layerlane
