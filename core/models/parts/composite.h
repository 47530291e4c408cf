#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/checkpoint/quantisation/quantisation_config.h"
#include "core/checkpoint/tensor_index.h"
#include "core/models/parts/activation.h"
#include "core/nn/layers.h"

namespace layerlane {

/// The keywords of a model's modules, under transformers' names.
namespace keyword {
/// [batch, all tokens], 0 for padding.
constexpr const char* attentionMask = "attention_mask";
/// A LayerStates*.
constexpr const char* cache = "past_key_values";
/// The model's input, for blocks that use the tokens themselves.
constexpr const char* ids = "input_ids";
constexpr const char* positions = "position_ids";
constexpr const char* tokenTypes = "token_type_ids";
/// A tuple of cosines and sines, for each kind of rotation in turn.
constexpr const char* rotation = "position_embeddings";
/// As Attending::bias.
constexpr const char* positionBias = "position_bias";
/// An int64_t: how many of the last positions get logits. Without it, all positions do.
constexpr const char* logitsToKeep = "logits_to_keep";
/// An encoder's input, its padding mask, and its output. The input and the output are present only in a run's
/// first step.
constexpr const char* source = "encoder_inputs";
constexpr const char* sourceMask = "encoder_attention_mask";
constexpr const char* encoded = "encoder_hidden_states";
/// A std::vector<int64_t>: the sequences are laid end to end in one row, and are this long.
constexpr const char* packedLengths = "sequence_lengths";
/// A BlockRun*, for a call that is to run only some of a decoder.
constexpr const char* blockRun = "block_run";
/// A BlockPart, for a block that is to run only one of its halves.
constexpr const char* blockPart = "block_part";
/// A std::shared_ptr<BlockLinks>, in a model whose blocks use what earlier ones have worked out.
constexpr const char* links = "shared_kv_states";
/// The position_ids, for attention whose queries grow with them; see AttentionShape::queryGrowth.
constexpr const char* growthPositions = "query_position_ids";
/// An at::Tensor*, which receives what a decoder gives its head, for every position.
constexpr const char* lastHidden = "last_hidden_state";
/// For a draft head: that hidden state for the token before each of its own.
constexpr const char* earlierHidden = "previous_hidden_state";
}  // namespace keyword

/// The dtype and the quantisation, which all modules of one model share.
struct Materials {
    at::ScalarType dtype = at::kFloat;
    QuantisationConfig quantisation;
    /// The checkpoint's tensors, if it has one, and the prefix that their names may gain or lose.
    std::shared_ptr<const TensorIndex> stored;
    std::string basePrefix;

    /// Whether a quantiser has made a Linear of GPT-2's Conv1D at `path`.
    bool replacesConv1D(const std::string& path, int64_t inputs, int64_t outputs) const;
};

/// The base of the modules of built-in architectures. Add each one to its parent first, and give it its
/// children afterwards, in transformers' order: what a layer is may depend on its path.
class Composite : public Module {
public:
    /// The first argument of every subclass's constructor, which addPart() supplies.
    struct Origin {
        std::shared_ptr<const Materials> materials;
        std::string className;
    };

    /// Adds a child that is itself a Composite, and shares this module's materials. `className` is its class
    /// in transformers.
    template <typename Part, typename... Parameters>
    Part& addPart(const std::string& name, const std::string& className, Parameters&&... parameters) {
        return add<Part>(name, Origin{materials_, className}, std::forward<Parameters>(parameters)...);
    }
    using Module::add;

    Module& addLinear(const std::string& name, int64_t inputs, int64_t outputs, bool bias = true);
    /// Adds the Linear that makes logits. `table` is the embedding whose weight it shares, or null.
    Module& addHead(const std::string& name, int64_t inputs, int64_t outputs, Module* table,
                    bool bias = false);
    Module& addEmbedding(const std::string& name, int64_t rows, int64_t width);
    Module& addLayerNorm(const std::string& name, int64_t width, double epsilon);
    Module& addActivation(const std::string& name, const Activation& activation, int64_t width);
    /// Adds a placeholder for a dropout, which is never called. It exists because device maps may name it.
    void addDropout(const std::string& name, const std::string& className = "Dropout");
    /// Adds a parameter. Without `type`, it has the model's dtype.
    Weight& addWeight(const std::string& name, c10::IntArrayRef shape,
                      std::optional<at::ScalarType> type = {});
    /// Adds a buffer that checkpoints hold.
    Weight& addStoredBuffer(const std::string& name, c10::IntArrayRef shape, at::ScalarType type);

    const Materials& materials() const { return *materials_; }
    /// The checkpoint's tensor of that name below this module. Null if it has none, or there is no
    /// checkpoint.
    const TensorLocation* findInCheckpoint(const std::string& name) const;
    at::ScalarType dtype() const { return materials_->dtype; }
    /// The size in bytes of that many elements of the model's dtype.
    int64_t bytes(int64_t elements) const {
        return elements * static_cast<int64_t>(c10::elementSize(dtype()));
    }
    using Module::children;

    /// Tells the planner when this module is called, if that differs from its parent.
    void setCalls(CallPattern calls) { calls_ = calls; }
    /// Whether its caller should pass the keywords on to it. Passing them moves their tensors to its device,
    /// so modules that do not need them say no.
    virtual bool takesKeywords() const { return false; }
    /// Whether it can take part in a pass that checks guesses. It must then keep to SingleSteps, and any
    /// state of its own must follow the pass's tree.
    virtual bool checksGuesses() const { return true; }

protected:
    explicit Composite(Origin origin, ModuleRole role = ModuleRole::Plain)
        : Module(std::move(origin.className), role), materials_(std::move(origin.materials)) {}

    const std::optional<CallPattern>& calls() const { return calls_; }

private:
    friend class SharedInput;

    std::shared_ptr<const Materials> materials_;
    std::optional<CallPattern> calls_;
};

/// transformers' ModuleList: children named "0", "1", … for its parent to call.
class PartList final : public Composite {
public:
    explicit PartList(Origin origin) : Composite(std::move(origin), ModuleRole::List) {}

    static PartList& addTo(Composite& parent, const std::string& name) {
        return parent.addPart<PartList>(name, "ModuleList");
    }

    template <typename Part, typename... Parameters>
    Part& append(const std::string& className, Parameters&&... parameters) {
        return addPart<Part>(std::to_string(children().size()), className,
                             std::forward<Parameters>(parameters)...);
    }

protected:
    Value forward(Arguments& arguments) override;
};

/// A Layer that declares its own CallPattern to the planner, instead of its parent's.
template <typename Layer>
class CalledAs final : public Layer {
public:
    template <typename... Parameters>
    explicit CalledAs(CallPattern calls, Parameters&&... parameters)
        : Layer(std::forward<Parameters>(parameters)...), calls_(calls) {}

    ModuleDemands demands() const override {
        ModuleDemands own = Layer::demands();
        own.calls = calls_;
        return own;
    }

private:
    CallPattern calls_;
};

/// A layer under another class name.
template <typename Layer>
class Renamed final : public Layer {
public:
    template <typename... Parameters>
    explicit Renamed(std::string className, Parameters&&... parameters)
        : Layer(std::move(className), std::forward<Parameters>(parameters)...) {}
};

}  // namespace layerlane
