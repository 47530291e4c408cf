#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/checkpoint/stored_names.h"
#include "core/models/chain.h"
#include "core/plan/task.h"

namespace layerlane {

struct ModelOptions {
    at::ScalarType dtype = at::kFloat;
    /// False keeps the head apart from the embedding whatever the config says.
    bool allowTies = true;
    /// The checkpoint's tensors, if they are known, which show what is quantised.
    std::shared_ptr<const TensorIndex> stored;
};

/// What the engine must know of a model to feed it and to read its answers.
struct ModelTraits {
    Task task = Task::ContinueText;
    std::string modelType;
    int64_t vocabulary = 0;
    int64_t positionLimit = 0;
    /// How many logits each position has.
    int64_t logits = vocabulary;
    /// Of its checkpoints.
    StoredNames names;
    /// A classifier's, and whether several may apply at once.
    std::vector<std::string> labels;
    bool hasIndependentLabels = false;
    /// Of one picture or sound: [channels, height, width] or [bands, frames].
    std::vector<int64_t> featureShape;
    int64_t tokenTypes = 0;
    /// What fills a short sequence's row, and what a decoder starts with.
    int64_t padToken = 0;
    int64_t startToken = 0;
    /// Past so many tokens its positions turn otherwise, so the cache is made anew; 0 if they never do.
    int64_t restartsAfter = 0;
};

/// What the engine runs. A built-in architecture goes from its first argument to logits.
class Model : public Stack {
public:
    Model(Origin origin, ModelTraits traits, ModuleRole role = ModuleRole::Pipeline);
    static std::unique_ptr<Model> make(const std::string& className, const JsonView& config,
                                       const ModelOptions& options, ModelTraits traits);

    const ModelTraits& traits() const { return traits_; }
    /// Set by fusing: an encoder then spends no work on padding.
    bool packsSequences() const { return packsSequences_; }
    void setPacksSequences(bool packs) { packsSequences_ = packs; }

    ModuleDemands demands() const override;

private:
    ModelTraits traits_;
    bool packsSequences_ = false;
};

/// Whether the head shares the embedding's weight.
inline bool tiesHead(const JsonView& config, const ModelOptions& options, bool byDefault) {
    return options.allowTies && config["tie_word_embeddings"].flagOr(byDefault);
}

/// transformers also takes the names that most families use.
inline JsonView eitherKey(const JsonView& config, const char* own, const char* common) {
    return config[config[common] ? common : own];
}

}  // namespace layerlane
