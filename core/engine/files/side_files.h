#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "core/checkpoint/embedding_recipe.h"
#include "core/engine/files/model_files.h"

namespace layerlane {

/// Reads the files beside a config that change what the model is, and which transformers' config leaves out.
class SideFiles {
public:
    /// Adds what quantisers' own files say to `config`.
    void addQuantisation(ModelFiles& files, Json& config);
    /// Nothing unless the folder is one of sentence-transformers.
    std::optional<EmbeddingRecipe> readEmbedding(ModelFiles& files);

    /// Those that have been read.
    const std::set<std::filesystem::path>& paths() const { return paths_; }

private:
    /// Null if there is no such file.
    Json read(ModelFiles& files, const std::string& name);

    std::set<std::filesystem::path> paths_;
};

/// The config with the class that sentence-transformers loads, where it names one that generates.
Json withoutGeneratingHead(Json config);

}  // namespace layerlane
