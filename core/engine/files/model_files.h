#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "core/base/platform/temporary_folder.h"
#include "core/base/progress.h"
#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/hub/hub.h"
#include "core/checkpoint/model_reference.h"
#include "core/checkpoint/weights_origin.h"

namespace layerlane {

/// Which commit of a Hub model's branch to use: the one that is cached, if any, or the one that it is now.
enum class HubCommit : uint8_t { Cached, Newest };

/// Brings a model's files onto this machine, each kind when it is first needed: a folder's are there, the
/// Hub's are downloaded, and the demo's are generated.
class ModelFiles {
public:
    ModelFiles(const ModelReference& reference, Progress progress, HubCommit commit = HubCommit::Cached);

    const ModelFolder& folder() const { return folder_; }

    /// Fetches the vocabulary, its settings and the chat template.
    void fetchTokenizer();
    /// The settings for pictures or sound.
    void fetchPreprocessor();
    std::vector<int64_t> fetchStopTokens();
    /// Whether that file, which lies beside the config, is here afterwards.
    bool fetchIfPossible(const std::string& name);
    /// The folder, which from now on downloads whatever is opened in it, or throws.
    const ModelFolder& fetchingFolder();

    /// An exported graph is always fetched whole.
    std::shared_ptr<const InputFile> fetchGraph(const std::string& name);
    ModelFolder::Weights findWeights();
    /// The name of an mmproj beside the weights; empty if there is none. Without `asksTheHub`, only the files
    /// on this machine count.
    std::string findProjector(bool asksTheHub) const;
    /// Without `downloads`, only the headers of what is not cached are fetched.
    Checkpoint readCheckpoint(const std::string& name, bool downloads);
    /// The commit, and the checkpoint that was last read.
    WeightsOrigin origin() const { return {hub_ ? hub_->commit() : "", checkpointName_}; }
    /// What opens the same model from the files that are on this machine.
    ModelReference onDisk() const;
    bool isOffline() const { return hub_ && hub_->isOffline(); }

private:
    ModelFolder fetchConfig(const ModelReference& reference, HubCommit commit);

    ModelReference reference_;
    Progress progress_;
    std::optional<TemporaryFolder> demo_;
    std::shared_ptr<HubRepository> hub_;
    ModelFolder folder_;
    std::string checkpointName_;
};

}  // namespace layerlane
