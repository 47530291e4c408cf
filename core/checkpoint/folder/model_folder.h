#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/json.h"
#include "core/checkpoint/formats/checkpoint.h"
#include "core/checkpoint/weight_names.h"

namespace layerlane {

/// An object of settings, as leniently as Python reads it.
Json readConfigJson(const InputFile& file);

/// A model, named by its folder or by its config, its index or one of its weight files.
class ModelFolder {
public:
    /// Both read the config, if there is one.
    explicit ModelFolder(const std::filesystem::path& path);
    /// `chosen` is a file, a folder with a slash at its end, or empty.
    ModelFolder(std::shared_ptr<FileStore> files, const std::string& chosen);

    std::filesystem::path folder() const { return files_->pathOf(subfolder_); }
    /// The name, within the store, of a file beside the config.
    std::string nameOf(const std::string& file) const { return subfolder_ + file; }
    std::filesystem::path configFile() const { return files_->pathOf(configName_); }
    /// Null if there is none.
    const Json& config() const { return config_; }

    struct Weights {
        /// Empty if there are none, or several to choose from.
        std::string name;
        /// Why it is empty, in a sentence with its remedy.
        std::string whyNone;
        /// Whether it is merely the only file of its kind here, and so may be anything.
        bool isGuess = false;
    };
    Weights findWeights() const;
    /// The exported graph that was named, or else the folder's own unless other weights were; empty if there
    /// is none.
    std::string findGraph() const;
    bool choseGraph() const { return !chosenGraph_.empty(); }
    FileStore& files() const { return *files_; }

    /// The end-of-sequence tokens: generation_config.json's, else the config's.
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
