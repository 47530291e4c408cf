#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/model_reference.h"
#include "core/checkpoint/save_options.h"
#include "core/dispatch/dispatcher.h"
#include "core/engine/fusion.h"
#include "core/models/families.h"
#include "core/plan/model_summary.h"
#include "core/text/tokenizer.h"

namespace layerlane {

class AdaptedFiles;
class Adapter;
class ModelFiles;
class Program;

/// A model built empty from its config or its exported graph, and bound to its checkpoint. No weight is read
/// until it is placed. Any other checkpoint has a summary only.
class OpenModel {
public:
    /// Which of a Hub model's weights to download. Of the others, the headers are read where they are.
    enum class Download : uint8_t { Nothing, WhatCanRun, Everything };

    OpenModel(ModelReference reference, const Progress& progress = {},
              Download download = Download::WhatCanRun);

    const ModelReference& reference() const { return reference_; }
    const ModelSummary& summary() const { return summary_; }
    const Outline& outline() const { return summary_.outline; }
    /// Where its config and its preprocessor's files are.
    const std::filesystem::path& folder() const { return folder_; }
    /// That folder too, unless its adapter brings a tokenizer and a chat template.
    const std::filesystem::path& tokenizerFolder() const { return tokenizerFolder_; }
    JsonView config() const { return {config_, configName_}; }
    const std::vector<int64_t>& stopTokens() const { return stopTokens_; }
    /// Throws InputError unless it is built in, or a graph that can run.
    Model& module() const;
    /// Null unless it is an exported graph.
    const Program* program() const { return program_.get(); }
    /// Whether it could run, but must first be opened again with its weights.
    bool awaitsDownload() const { return isRemote_ && module_; }

    /// Where its weights lie; empty if it has none on this machine.
    const std::vector<TensorLocation>& tensors() const { return tensors_; }
    /// Where one of the outline's tensors lies; null if that is not known, or not on this machine.
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const;
    /// Whether `path` is, or leads to, one of the files that make up the model.
    bool ownsFile(const std::filesystem::path& path) const;

    /// Both read it on first use. The first throws InputError where the second gives null.
    const Tokenizer& tokenizer();
    const Tokenizer* tokenizerIfUsable();

    /// Both throw InputError if there are no weights.
    void requireWeights() const;
    Dispatcher& dispatcher();

    /// Plans are in the outline's names, fused or not. If it throws, it is as with Dispatcher::apply().
    void place(const Plan& plan, const Progress& progress = {});
    /// Nothing while none is in force.
    std::optional<Plan> plan() const;
    /// By the outline's ids. Fusing leaves some null.
    std::vector<Module*> modules() const { return fusion_ ? fusion_->modules() : module().subtree(); }

    /// Both leave the model unplaced, and throw InputError with the reason if they cannot be done.
    void fuse(const std::vector<std::string>& excluded = {});
    void unfuse();
    /// Null unless it is fused.
    const Fusion* fusion() const { return fusion_.get(); }

    /// The same model once more, empty and unfused, and the weights to dispatch it with.
    std::unique_ptr<Model> buildTwin() const;
    const std::shared_ptr<WeightSource>& weights() const { return weights_; }

    /// Writes a folder that transformers loads, from the checkpoint and a few megabytes at a time, so it does
    /// not matter where the model is placed. Downloads what it must. If it throws, the folder is as it was.
    SavedModel save(const SaveOptions& options, const Progress& progress = {}) const;

private:
    /// `obstacle` is why it is not built in, if it is not.
    void openCheckpoint(ModelFiles& files, Download download, std::string obstacle);
    void noteAdapter(const AdaptedFiles& files);
    void openGraph(ModelFiles& files, const std::string& name);
    void fetchCompanions(ModelFiles& files);
    void noteFilesOf(const TensorIndex& tensors);
    /// Gives why it is not built in, if it is not.
    std::string build();
    std::optional<Checkpoint> readCheckpoint(ModelFiles& files, Download download,
                                             const std::string& obstacle);
    /// Gives why the module cannot run with that checkpoint, if it cannot.
    std::string bind(Checkpoint& checkpoint);
    void summariseBuiltIn();
    void renewDispatcher();

    ModelReference reference_;
    Json config_;
    std::string configName_;
    ModelOptions options_;
    ModelSummary summary_;
    std::vector<int64_t> stopTokens_;
    std::set<std::filesystem::path> files_;
    /// Null without one.
    std::shared_ptr<const Adapter> adapter_;
    /// The checkpoint's tensors under the names that it gives them; null without a checkpoint.
    std::shared_ptr<const TensorIndex> stored_;
    bool isRemote_ = false;
    std::vector<TensorLocation> tensors_;
    std::filesystem::path folder_;
    std::filesystem::path tokenizerFolder_;
    std::optional<Tokenizer> tokenizer_;
    std::shared_ptr<WeightSource> weights_;
    std::shared_ptr<const Program> program_;
    std::unique_ptr<Model> module_;
    std::unique_ptr<Fusion> fusion_;
    /// The last that was put in force while fused.
    Plan fusedPlan_;
    std::unique_ptr<Dispatcher> dispatcher_;
};

}  // namespace layerlane
