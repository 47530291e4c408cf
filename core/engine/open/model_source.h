#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "core/checkpoint/embedding_recipe.h"
#include "core/engine/files/adapter.h"
#include "core/engine/files/adapter_files.h"
#include "core/engine/open/download.h"
#include "core/engine/open/model_contents.h"

namespace layerlane {

/// What every opener starts from: a model's files, its adapter, and its config as the adapter and the side
/// files amend it. It also has the steps of opening that the formats share.
class ModelSource {
public:
    ModelSource(ModelReference reference, const Progress& progress, Download download);

    const ModelReference& reference() const { return reference_; }
    Download download() const { return download_; }
    /// The model's own files, without the adapter's.
    ModelFiles& files() const { return files_.base(); }
    const ModelConfig& config() const { return config_; }
    /// Null if it has none.
    const std::shared_ptr<const Adapter>& adapter() const { return adapter_; }
    const AdapterSummary& adapterSummary() const { return files_.summary(); }
    bool adapterBringsTokenizer() const { return files_.bringsTokenizer(); }
    /// Set for a model of sentence-transformers.
    const std::optional<EmbeddingRecipe>& embedding() const { return embedding_; }

    /// The config, the folders and the files, as far as they are the same for every format.
    ModelContents startContents() const;
    /// Summarises a checkpoint that cannot run from its tensors' names and shapes. `obstacle` says why not.
    ModelSummary inferSummary(const Checkpoint& checkpoint, const std::string& obstacle) const;
    /// Whether some of the checkpoint, or of the adapter, has not been downloaded.
    bool isRemote(const Checkpoint& checkpoint) const;
    /// Notes the checkpoint's format and files, and its tensors unless it is remote.
    void addCheckpoint(Checkpoint checkpoint, ModelContents& contents) const;
    /// Fetches the stop tokens, and the tokenizer or the preprocessor that the summary's task needs.
    void fetchCompanions(ModelContents& contents) const;
    /// Adds the adapter and the weights' origin, once the opener has done its part.
    void finishContents(ModelContents& contents) const;

private:
    void applySideFiles();

    ModelReference reference_;
    Download download_;
    AdaptedFiles files_;
    ModelConfig config_;
    std::shared_ptr<const Adapter> adapter_;
    std::optional<EmbeddingRecipe> embedding_;
    std::set<std::filesystem::path> sideFiles_;
};

}  // namespace layerlane
