#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint/embedding_recipe.h"
#include "core/checkpoint/stored_names.h"
#include "core/models/parts/chain.h"
#include "core/plan/model/task.h"

namespace layerlane {

struct ModelOptions {
    at::ScalarType dtype = at::kFloat;
    /// False keeps the head apart from the embedding whatever the config says.
    bool allowTies = true;
    /// The checkpoint's tensors, if they are known, which show what is quantised.
    std::shared_ptr<const TensorIndex> stored;
    /// Set for a folder of sentence-transformers, whose model then has no head.
    std::optional<EmbeddingRecipe> embedding;
    /// The model is built to be planned and never run, so a quantised form whose sizes are known will do.
    bool onlyForSizes = false;
};

/// What the engine must know of a model to feed it and to read its answers.
struct ModelTraits {
    /// What a classifier's logits stand for.
    enum class Scores : uint8_t {
        /// The odds that one label applies rather than the others.
        OneLabel,
        /// The odds that each applies, whatever the others do.
        EachLabel,
        /// Themselves, as in a regression or a reward.
        Plain
    };

    Task task = Task::ContinueText;
    std::string modelType;
    int64_t vocabulary = 0;
    int64_t positionLimit = 0;
    /// How many logits each position has, or the width of the hidden state if there is no head.
    int64_t logits = vocabulary;
    /// Of its checkpoints.
    StoredNames names;
    /// A classifier's.
    std::vector<std::string> labels;
    Scores scores = Scores::OneLabel;
    /// Of one picture or sound: [channels, height, width] or [bands, frames].
    std::vector<int64_t> featureShape;
    int64_t tokenTypes = 0;
    /// What fills a short sequence's row, and what a decoder starts with.
    int64_t padToken = 0;
    int64_t startToken = 0;
    /// Past so many tokens its positions turn otherwise, so the cache is made anew; 0 if they never do.
    int64_t restartsAfter = 0;
    /// Whether it is a single stack in which each token sees only those before it, whatever its head.
    bool isDecoder = false;
    /// How far back the layers with a sliding window see; 0 if there are none.
    int64_t window = 0;
    /// How a model without a head sums up a sequence.
    EmbeddingRecipe embedding;
};

/// What the engine runs. A built-in architecture goes from its first argument to logits, or to its last
/// hidden state.
class Model : public Stack {
public:
    Model(Origin origin, ModelTraits traits, ModuleRole role = ModuleRole::Pipeline);
    static std::unique_ptr<Model> make(const std::string& className, const JsonView& config,
                                       const ModelOptions& options, ModelTraits traits);

    const ModelTraits& traits() const { return traits_; }
    /// For a model without a head: the width of the hidden state that it gives.
    void setStateWidth(int64_t width) { traits_.logits = width; }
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
