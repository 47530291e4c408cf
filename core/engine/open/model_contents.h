#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/checkpoint/formats/checkpoint.h"
#include "core/checkpoint/model_reference.h"
#include "core/dispatch/sources/weight_source.h"
#include "core/models/model.h"
#include "core/plan/model/model_summary.h"

namespace layerlane {

class TokenizerSource;

/// How far a model is from running. Every model has an outline, and so can be inspected and planned.
enum class Readiness : uint8_t {
    /// Its modules cannot be built.
    OutlineOnly,
    /// Its modules are built, but it has no weights that they can use.
    WithoutWeights,
    /// Its modules are built, and its weights are still on the Hub.
    AwaitsDownload,
    Ready
};

/// A model's settings, under the keys of transformers' config.json.
struct ModelConfig {
    /// Null if the model has no config.
    Json json;
    /// What messages call it.
    std::string name;

    JsonView view() const { return {json, name}; }
};

/// A model's files on this computer, without its draft's, from which another computer can open it too.
struct FilesToShare {
    /// Its paths are those of the files, even if they came from the Hub.
    ModelReference reference;
    std::set<std::filesystem::path> ofBase;
    std::set<std::filesystem::path> ofAdapter;
};

/// What an opener finds in a model's files. It has the same form for every format.
struct ModelContents {
    Readiness readiness = Readiness::OutlineOnly;
    ModelSummary summary;
    ModelConfig config;
    std::vector<int64_t> stopTokens;
    /// As ModelFolder::generationSettings() gives them. Nothing for a GGUF, whose `config` has its own.
    std::optional<ModelConfig> generation;
    /// The files in `tokenizerFolder`, unless the opener finds the tokenizer elsewhere.
    std::shared_ptr<const TokenizerSource> tokenizer;

    /// Where its config and its preprocessor's files are, and where its tokenizer's are.
    std::filesystem::path folder;
    std::filesystem::path tokenizerFolder;
    /// Every file that is part of the model, so that nothing writes over one.
    std::set<std::filesystem::path> files;
    FilesToShare toShare;
    /// The tensors that are on this machine, the adapter's included.
    std::vector<TensorLocation> tensors;
    /// The checkpoint's tensors that are on this machine, under the names that it gives them.
    std::shared_ptr<const TensorIndex> stored = std::make_shared<const TensorIndex>();

    /// Set if it is Ready.
    std::shared_ptr<WeightSource> weights;
    /// Built empty. Set unless it is OutlineOnly.
    std::unique_ptr<Model> module;
    /// Whether `module` is one of the built-in families.
    bool isBuiltIn = false;

    /// Adds to `tensors` and `files`.
    void addTensors(const TensorIndex& index);
    /// The same, and makes them the `stored` ones.
    void setStored(TensorIndex index);
};

}  // namespace layerlane
