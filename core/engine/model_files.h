#pragma once

#include <filesystem>
#include <optional>

#include "core/base/progress.h"
#include "core/checkpoint/hub.h"
#include "core/checkpoint/model_folder.h"
#include "core/checkpoint/model_reference.h"
#include "core/platform/temporary_folder.h"

namespace layerlane {

/// Brings a model's files onto this machine, each kind when it is first needed: a folder's are there, the
/// Hub's are downloaded, and the demo's are generated.
class ModelFiles {
public:
    ModelFiles(const ModelReference& reference, Progress progress);

    const ModelFolder& folder() const { return folder_; }

    /// Where the tokenizer is, if the model has one.
    std::filesystem::path fetchTokenizer();
    std::vector<int64_t> fetchStopTokens();

    struct Checkpoint {
        std::filesystem::path file;
        TensorIndex tensors;
    };
    /// Nothing if the model has no safetensors weights.
    std::optional<Checkpoint> fetchCheckpoint();

private:
    std::filesystem::path fetchConfig(const ModelReference& reference);

    Progress progress_;
    std::optional<TemporaryFolder> demo_;
    std::optional<HubRepository> hub_;
    ModelFolder folder_;
};

}  // namespace layerlane
