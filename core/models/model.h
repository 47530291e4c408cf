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

struct Wrapping;

/// How to build a model, besides what its config says.
struct ModelOptions {
    at::ScalarType dtype = at::kFloat;
    /// If false, the head gets its own weight even if the config ties it to the embedding.
    bool allowTies = true;
    /// The checkpoint's tensors, which show which layers are quantised. Null if there is only a config.
    std::shared_ptr<const TensorIndex> stored;
    /// Set for a folder of sentence-transformers, whose model then has no head.
    std::optional<EmbeddingRecipe> embedding;
    /// Whether the model will only be planned. If so, quantised forms that cannot run are accepted too, as
    /// long as their sizes are known.
    bool onlyForSizes = false;
    /// Whether the matrices are laid out as in a GGUF. Llama's queries and keys then have the two halves of
    /// each head interleaved, GPT-2's Conv1Ds are Linears, and GPT-NeoX's joined projection has all queries
    /// first.
    bool hasGgufLayout = false;
    /// Set by buildModel() while it builds the text family of a vision-language model.
    const Wrapping* wrapping = nullptr;
    /// Whether it is a checkpoint's draft head, which takes keyword::earlierHidden beside its tokens. Only a
    /// family that is laid out as Llama is can build one.
    bool isDraftHead = false;
};

/// What the engine must know of a model to feed it and to read its answers.
struct ModelTraits {
    /// What a classifier's logits stand for.
    enum class Scores : uint8_t {
        /// Scores of labels that exclude each other, which a softmax turns into probabilities.
        OneLabel,
        /// Scores of independent labels, each of which a sigmoid turns into a probability.
        EachLabel,
        /// Values that are shown as they are, as in a regression or a reward model.
        Plain
    };

    Task task = Task::ContinueText;
    std::string modelType;
    int64_t vocabulary = 0;
    int64_t positionLimit = 0;
    /// How many logits each position has, or the width of the hidden state if there is no head.
    int64_t logits = vocabulary;
    /// How the names in its checkpoints differ from those of its modules.
    StoredNames names;
    /// A classifier's labels, by number.
    std::vector<std::string> labels;
    Scores scores = Scores::OneLabel;
    /// The shape of one preprocessed picture, [channels, height, width], or sound, [bands, frames]. Empty for
    /// text.
    std::vector<int64_t> featureShape;
    int64_t tokenTypes = 0;
    /// The token that pads a short sequence.
    int64_t padToken = 0;
    /// The first token of an encoder-decoder's decoder.
    int64_t startToken = 0;
    /// The length beyond which its rotary frequencies change, as Phi-3's do, so that the cache must be
    /// recomputed. 0 if they never do.
    int64_t restartsAfter = 0;
    /// Whether it is decoder-only, so that each token sees only those before it, whatever its head.
    bool isDecoder = false;
    /// The size of its layers' sliding window, in tokens; 0 if it has none.
    int64_t window = 0;
    /// How a model without a head pools a sequence into one embedding.
    EmbeddingRecipe embedding;
    /// As in ModelOptions.
    bool hasGgufLayout = false;
    /// The length beyond which its rotary frequencies change with every token, so that a cache is of no use
    /// to a later prompt. 0 if they never do.
    int64_t stretchesAfter = 0;
    /// For a vision-language model: the model_type of its text model. Empty for any other.
    std::string textType;
    /// As in ModelOptions.
    bool isDraftHead = false;

    /// Whether its forward takes keyword::blockRun, and any number of tokens after earlier ones.
    bool takesChunks() const { return isDecoder && task == Task::ContinueText; }
};

/// The root module of a model that the engine runs. A built-in one takes its input as the first argument,
/// with the keywords in composite.h. It returns logits, or its last hidden state if it has no head.
class Model : public Stack {
public:
    Model(Origin origin, ModelTraits traits, ModuleRole role = ModuleRole::Pipeline);
    /// Makes a root without children, for a family to fill. `traits` are completed from the config and the
    /// options. Throws NotBuiltIn for a quantisation that is not supported.
    static std::unique_ptr<Model> make(const std::string& className, const JsonView& config,
                                       const ModelOptions& options, ModelTraits traits);

    const ModelTraits& traits() const { return traits_; }
    /// For a model without a head: records the width of its output, in place of the number of logits.
    void setStateWidth(int64_t width) { traits_.logits = width; }
    /// Whether an encoder lays its sequences end to end, and so spends no work on padding. Fusing turns it
    /// on.
    bool packsSequences() const { return packsSequences_; }
    void setPacksSequences(bool packs) { packsSequences_ = packs; }

    /// Makes `smaller` the last child, under the name draftPath. This model's forward does not call it.
    Model& attachDraft(std::unique_ptr<Model> smaller);
    /// Null if it has none.
    Model* draft() const { return draft_; }
    /// Whether all its own parts can.
    bool checksGuesses() const override;

    ModuleDemands demands() const override;

private:
    ModelTraits traits_;
    bool packsSequences_ = false;
    Model* draft_ = nullptr;
    bool isDraft_ = false;
};

/// Whether the head shares the embedding's weight. `byDefault` applies if the config does not say.
inline bool tiesHead(const JsonView& config, const ModelOptions& options, bool byDefault) {
    return options.allowTies && config["tie_word_embeddings"].flagOr(byDefault);
}

/// The config's key `common` if that is set, and otherwise the family's `own` name for the same setting.
/// transformers accepts both, as with hidden_size and GPT-2's n_embd.
inline JsonView eitherKey(const JsonView& config, const char* own, const char* common) {
    return config[config[common] ? common : own];
}

}  // namespace layerlane
