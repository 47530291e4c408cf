#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/json.h"
#include "core/checkpoint/formats/checkpoint.h"
#include "core/checkpoint/weight_names.h"

namespace layerlane {

/// Reads a JSON object of settings. As in Python, the last of two equal keys wins. Throws InputError if the
/// file is invalid or too large.
Json readConfigJson(const InputFile& file);

/// Finds the config and the weights of a model, given its folder, its config, its index or one of its weight
/// files.
class ModelFolder {
public:
    /// Opens a local folder or file. Both constructors read the config, if there is one.
    explicit ModelFolder(const std::filesystem::path& path);
    /// `chosen` names a file in `files`, or a subfolder with a slash at its end, or is empty for the top
    /// folder.
    ModelFolder(std::shared_ptr<FileStore> files, const std::string& chosen);

    std::filesystem::path folder() const { return files_->pathOf(subfolder_); }
    /// The name, within the store, of a file beside the config.
    std::string nameOf(const std::string& file) const { return subfolder_ + file; }
    std::filesystem::path configFile() const { return files_->pathOf(configName_); }
    /// JSON's null if the model has no config.
    const Json& config() const { return config_; }

    struct Weights {
        /// The checkpoint's name in the store; empty if there is none, or there are several to choose from.
        std::string name;
        /// If `name` is empty, a sentence that says why and what to do.
        std::string whyNone;
        /// Whether it was chosen only for being the one weight file here, and so may not be the model's.
        bool isGuess = false;
    };
    Weights findWeights() const;
    /// The name of the exported graph that was chosen. If no file of weights was chosen, that of the folder's
    /// own graph. Empty if there is neither.
    std::string findGraph() const;
    bool choseGraph() const { return !chosenGraph_.empty(); }
    FileStore& files() const { return *files_; }

    struct GenerationSettings {
        Json json;
        std::filesystem::path file;
    };
    /// As in transformers: generation_config.json, or else the config, with its text config's keys for those
    /// that it lacks.
    GenerationSettings generationSettings() const;
    /// The end-of-sequence tokens of those settings. If they have none, the config's or its text config's.
    std::vector<int64_t> stopTokens() const;

private:
    void readConfig(const std::string& chosen);

    std::shared_ptr<FileStore> files_;
    std::string subfolder_;
    std::string configName_;
    std::string chosenWeights_;
    std::string chosenGraph_;
    Json config_;
};

}  // namespace layerlane
