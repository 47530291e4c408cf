#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "core/kernels/attending.h"
#include "core/models/parts/layer_state.h"
#include "core/models/parts/rotary.h"
#include "core/models/parts/shared_input.h"

namespace layerlane {

struct AttentionShape {
    /// What each token attends to: itself and earlier tokens, the whole sequence, or an encoder's output.
    enum class Sees : uint8_t { Earlier, All, Encoder };

    int64_t hidden = 0;
    int64_t heads = 0;
    int64_t keyValueHeads = heads;
    int64_t headSize = hidden / heads;
    Sees sees = Sees::Earlier;
    /// Multiplies the scores; 0 means 1 / sqrt(headSize).
    double scale = 0;
    /// The cap on scores, as in Scoring::cap; 0 for none.
    double scoreCap = 0;
    /// The size of the sliding window in tokens; 0 for none.
    int64_t window = 0;
    std::optional<Rotation> rotation;
    /// Whether keyword::positionBias applies.
    bool isBiased = false;
    /// For cross-attention: the encoder's positions, as in ModuleDemands::sourcePositions.
    int64_t sourcePositions = 0;
    /// Whether the window is a chunk, as in Attending::withinChunks().
    bool windowIsChunk = false;
    /// Whether each head's query comes with a gate, whose sigmoid multiplies that head's output.
    bool hasOutputGate = false;
    /// What the norms of queries and keys take: each head before or after it is turned, or all heads as one.
    enum class Norms : uint8_t { BeforeRotation, AfterRotation, AcrossHeads } norms = Norms::BeforeRotation;
    /// Multiplies the queries by 1 + growth × log(1 + (position + 1) / span, rounded down), as Llama 4 does.
    /// keyword::growthPositions, if it is given, takes the place of position + 1, as in Ministral 3.
    double queryGrowth = 0;
    int64_t queryGrowthSpan = 1;

    int64_t queryWidth() const { return heads * headSize; }
    int64_t keyWidth() const { return keyValueHeads * headSize; }

    /// Reads the number of heads from the setting `heads`, or uses `fallback` if that is absent. Throws
    /// InputError unless it divides `hidden`.
    static AttentionShape read(const JsonView& heads, int64_t fallback, int64_t hidden, Sees sees);
};

/// The attention module of every family. The family adds the projections, under its own names.
class Attention final : public HasSharedInput {
public:
    enum class Part : uint8_t { Query, Key, Value };
    struct Projection {
        Part part;
        const char* name;
        bool bias = true;
    };

    Attention(Origin origin, const AttentionShape& shape)
        : HasSharedInput(std::move(origin)), shape_(shape) {}

    /// Adds separate query, key and value projections as children, in the order given.
    void addProjections(const std::array<Projection, 3>& projections);
    /// Adds one of them, which then cannot be fused. Without one for the values, the keys' serves for both.
    void addProjection(const Projection& projection);
    /// Uses one existing child for all three projections. Its output holds all queries, then all keys, then
    /// all values; or with `headByHead`, each head's three together.
    void useJoined(Module& joined, bool headByHead = false);
    /// Adds the output projection. Without one, the module returns the heads' outputs side by side.
    void addOutput(const std::string& name, bool bias) {
        output_ = &addLinear(name, shape_.queryWidth(), shape_.hidden, bias);
    }
    void useOutput(Module& output) { output_ = &output; }
    void useNorms(Module& queries, Module& keys) { norms_ = {&queries, &keys}; }
    void useNorm(Part part, Module& norm) { norms_.at(static_cast<size_t>(part)) = &norm; }
    /// Adds the parameter "sinks"; see Attending::sinks.
    void addSinks() { sinks_ = &addWeight("sinks", {shape_.heads}); }
    /// Makes it attend to the keys and values of an earlier module. The model must have BlockLinks.
    void useKeysOf(Attention& earlier) {
        keysFrom_ = &earlier;
        earlier.lendsKeys_ = true;
    }

    /// `indexer` is a child that takes the hidden state, and gives what Attending::toChosen() takes for at
    /// most `chosenKeys`, or nothing while all keys are kept.
    void useIndexer(Module& indexer, int64_t chosenKeys) {
        indexer_ = &indexer;
        chosenKeys_ = chosenKeys;
    }

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    bool isCross() const { return shape_.sees == AttentionShape::Sees::Encoder; }
    at::Tensor splitHeads(const at::Tensor& projected) const;
    at::Tensor attendToSelf(const Arguments& arguments) const;
    /// Whether a GPU is to turn the queries and keys and fill the cache in one launch.
    bool storesAsItTurns(const Arguments& arguments) const;
    /// Does that, and gives the turned queries and what they attend to.
    std::pair<at::Tensor, KeysAndValues> turnAndStore(const at::Tensor& queries, const KeysAndValues& fresh,
                                                      const Arguments& arguments) const;
    /// Makes heads of one projection's output, with their norm. They are turned unless that is left for
    /// later.
    at::Tensor prepared(Part part, at::Tensor projected, const Arguments& arguments, bool turnsLater) const;
    at::Tensor withGrowth(const at::Tensor& queries, const Arguments& arguments) const;
    /// Adds the fresh keys and values to the cache, if there is one, wherever the plan keeps that.
    KeysAndValues borrowedKeys(const Arguments& arguments) const;
    KeysAndValues withEarlier(const KeysAndValues& fresh, const Arguments& arguments) const;
    at::Tensor attendToEncoder(const Arguments& arguments) const;
    at::Tensor attend(const at::Tensor& queries, const KeysAndValues& seen, const Arguments& arguments) const;
    void noteWhatIsHeld(ModuleDemands& demands) const;

    AttentionShape shape_;
    std::array<Module*, 3> apart_{};
    bool isHeadByHead_ = false;
    std::array<Module*, 3> norms_{};
    Module* output_ = nullptr;
    Weight* sinks_ = nullptr;
    Module* indexer_ = nullptr;
    int64_t chosenKeys_ = 0;
    const Attention* keysFrom_ = nullptr;
    bool lendsKeys_ = false;
};

}  // namespace layerlane
