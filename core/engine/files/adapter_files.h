#pragma once

#include <memory>
#include <optional>

#include "core/engine/files/model_files.h"
#include "core/plan/model/adapter_summary.h"

namespace layerlane {

/// The files of a model and of its adapter. A reference may name a model, a model with an adapter beside its
/// weights, or an adapter that names its base; and it may choose another adapter, or none.
class AdaptedFiles {
public:
    AdaptedFiles(const ModelReference& reference, const Progress& progress,
                 HubCommit commit = HubCommit::Cached);

    /// Those of the model that the adapter applies to.
    ModelFiles& base() const { return *base_; }
    /// Null if there is no adapter.
    ModelFiles* adapter() const { return adapter_.get(); }
    const Json& adapterConfig() const { return adapterConfig_; }
    /// The name, within the adapter's store, of its tensors' file. Throws InputError if there is none.
    std::string findAdapterWeights() const;
    /// Whether the adapter has a tokenizer of its own, which then takes the place of the base's.
    bool bringsTokenizer() const { return adapterHasTokenizer_; }
    /// The files of the tokenizer that is in force.
    ModelFiles& withTokenizer() const { return adapterHasTokenizer_ ? *adapter_ : *base_; }
    /// Where the two are, and what that means for transformers.
    const AdapterSummary& summary() const { return summary_; }

private:
    void openAdapter(const ModelReference& place, std::shared_ptr<ModelFiles> files);
    void openNamedBase(const Progress& progress, HubCommit commit);

    std::shared_ptr<ModelFiles> base_;
    std::shared_ptr<ModelFiles> adapter_;
    Json adapterConfig_;
    bool adapterHasTokenizer_ = false;
    AdapterSummary summary_;
};

}  // namespace layerlane
