#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/models/decoder.h"
#include "core/models/parts/mlp.h"
#include "core/models/parts/norms.h"

namespace layerlane {

/// A decoder laid out as Llama is. A family reads it, changes what differs, and builds it.
struct LlamaLike {
    /// What transformers assumes for keys that the family's config leaves out. 0 means derived from the
    /// others.
    struct Defaults {
        int64_t vocabulary = 32000;
        int64_t hidden = 4096;
        int64_t inner = 11008;
        int64_t layers = 32;
        int64_t heads = 32;
        int64_t keyValueHeads = 0;
        int64_t headSize = 0;
        int64_t positions = 2048;
        double epsilon = 1e-6;
        double theta = 10000;
        bool ties = false;
        bool turnsPartOfAHead = false;
        double turnedShare = 1;
        /// Without one, head_dim is not read, and `ropes` stays empty.
        bool hasRope = true;
    };

    /// `name` starts each class name.
    LlamaLike(JsonView source, ModelOptions wanted, std::string name, const Defaults& defaults);

    /// Of layer_types, or else as `slides` says.
    void readWindows(int64_t window, const std::function<bool(int64_t layer)>& slides);
    /// sliding_window, where null means none.
    int64_t readWindow(int64_t ifAbsent) const;

    /// For each layer, the position in `kinds` of its entry in the list `key`, or else `usual`'s answer.
    std::vector<size_t> readKinds(const char* key, const std::vector<std::string>& kinds,
                                  const std::function<size_t(int64_t layer)>& usual) const;
    /// Which layers turn their queries and keys, by no_rope_layers or no_rope_layer_interval.
    std::vector<bool> readTurningLayers() const;
    int64_t layers() const { return std::ssize(windows); }

    void useWideNorms(WideNorm::Scale scale);
    /// Passes over the checkpoint's layers after the last, which are for guessing further tokens.
    void ignoreDraftLayers();

    AttentionShape attentionOf(int64_t layer) const;
    Attention& addAttention(Composite& block, const AttentionShape& shape) const;
    Attention& addAttention(Composite& block, int64_t layer) const {
        return addAttention(block, attentionOf(layer));
    }
    Module& addMlp(Composite& block) const { return addMlp(block, "mlp", mlp.inner); }
    Module& addMlp(Composite& parent, const std::string& name, int64_t inner) const;
    /// Adds the block's two norms, and makes it run them.
    void finishBlock(Chain& block, Module& selfAttention, Module& feedForward) const;

    /// `traits`, with what follows from the ropes and the windows.
    ModelTraits allTraits() const;
    /// Adds a draft head's first parts, which mix each token's embedding with the hidden state before it.
    Steps joinEarlierHidden(Stack& stack) const;
    /// With plain blocks, unless `fillBlock` makes them.
    std::unique_ptr<Model> build(
        const std::function<void(Chain& block, int64_t layer)>& fillBlock = {}) const;

    JsonView config;
    ModelOptions options;
    std::string family;
    std::string stackClass;
    ModelTraits traits;
    AttentionShape attention;
    MlpShape mlp;
    double epsilon = 0;
    bool ties = false;
    RopeConfig::Defaults ropeDefaults;
    /// A second is for the layers with a window.
    std::vector<RopeConfig> ropes;
    /// Each layer's, or 0.
    std::vector<int64_t> windows;
    bool queryKeyValueBias = false;
    bool outputBias = false;
    bool normsQueriesAndKeys = false;
    /// Whether the two halves of each head are interleaved in the rows of the queries' and keys' matrices.
    bool interleavesHeads = false;
    /// `groups` is how many vectors of that width a token has.
    std::function<Module&(Composite&, const std::string& name, int64_t width, int64_t groups)> addNorm;
    /// Empty for a plain Embedding.
    std::function<Module&(Stack&, const std::string& name)> addEmbedding;
    Steps afterHead;
    std::string rotaryClass = family + "RotaryEmbedding";
    /// Whether each number turns with its neighbour, rather than with its match in the head's other half.
    bool pairsNeighbours = false;
    std::string generatorClass = family + "ForCausalLM";
    /// If set, adds the stack's last children, and gives the steps between the embedding and the blocks.
    std::function<Steps(Stack&)> beforeBlocks;
};

}  // namespace layerlane
