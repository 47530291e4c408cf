#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/base/json.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// The files of a Hugging Face model folder.
namespace model_file {
constexpr const char* config = "config.json";
constexpr const char* generationConfig = "generation_config.json";
constexpr const char* tokenizer = "tokenizer.json";
constexpr const char* weights = "model.safetensors";
constexpr const char* weightsIndex = "model.safetensors.index.json";
}  // namespace model_file

/// A model on disk, named by its folder or by its config, index or one of its weight files.
class ModelFolder {
public:
    /// Reads the config.
    explicit ModelFolder(const std::filesystem::path& path);

    const std::filesystem::path& folder() const { return folder_; }
    const std::filesystem::path& configFile() const { return configFile_; }
    const Json& config() const { return config_; }

    /// The single file or the index that holds the weights, if there is one.
    std::optional<std::filesystem::path> weightsFile() const;

    /// The end-of-sequence tokens: generation_config.json's, else the config's.
    std::vector<int64_t> stopTokens() const;

private:
    std::filesystem::path folder_;
    std::filesystem::path configFile_;
    std::optional<std::filesystem::path> chosenWeights_;
    Json config_;
};

/// Reads the headers of a safetensors file, or of all shards of an index.
TensorIndex readCheckpoint(const std::filesystem::path& weightsFile);

}  // namespace layerlane
