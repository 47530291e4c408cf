#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/checkpoint/folder/model_folder.h"

namespace layerlane {

/// The files that are loaded beside a model's weights, by their names within its folder.
struct Companions {
    /// Settings and vocabularies, in UTF-8 with no byte order mark.
    std::map<std::string, std::string> texts;
    /// Whatever is to be copied byte for byte.
    std::map<std::string, std::shared_ptr<const InputFile>> copies;

    /// Finds the config, the tokenizer, its chat templates, the preprocessor, the code that any of them names
    /// in `auto_map`, and sentence-transformers' modules. An adapter is not among them.
    static Companions of(const ModelFolder& folder);
    /// Puts the tokenizer and chat templates of `folder` in the place of its own.
    void takeTokenizerOf(const ModelFolder& folder);
};

/// Those files below `folder` that transformers or Layerlane would load with whatever weights are there.
std::vector<std::string> filesInForce(const std::filesystem::path& folder);

}  // namespace layerlane
