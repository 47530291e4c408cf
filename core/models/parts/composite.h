#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/models/parts/activation.h"
#include "core/models/parts/quantisation.h"
#include "core/nn/layers.h"

namespace layerlane {

/// The keywords of a model's modules, under transformers' names.
namespace keyword {
/// [batch, all tokens], 0 for padding.
constexpr const char* attentionMask = "attention_mask";
/// A KvCache*.
constexpr const char* cache = "past_key_values";
constexpr const char* positions = "position_ids";
constexpr const char* tokenTypes = "token_type_ids";
/// A tuple of cosines and sines, for each kind of rotation in turn.
constexpr const char* rotation = "position_embeddings";
/// [heads, distances], from the last query's to the first key onwards.
constexpr const char* positionBias = "position_bias";
/// An int64_t: how many of the last positions get logits. All do without it.
constexpr const char* logitsToKeep = "logits_to_keep";
/// An encoder's input, its padding, and its output. Only a run's first step has the first and the last.
constexpr const char* source = "encoder_inputs";
constexpr const char* sourceMask = "encoder_attention_mask";
constexpr const char* encoded = "encoder_hidden_states";
/// A std::vector<int64_t>: the sequences are laid end to end in one row, and are this long.
constexpr const char* packedLengths = "sequence_lengths";
}  // namespace keyword

/// What all of a model's modules are made of.
struct Materials {
    at::ScalarType dtype = at::kFloat;
    Quantisation quantisation;
};

/// A module of a built-in architecture. It is added to its parent first and given its children afterwards, in
/// transformers' order, so that each knows its path.
class Composite : public Module {
public:
    /// What each constructor takes first.
    struct Origin {
        std::shared_ptr<const Materials> materials;
        std::string className;
    };

    template <typename Part, typename... Parameters>
    Part& addPart(const std::string& name, const std::string& className, Parameters&&... parameters) {
        return add<Part>(name, Origin{materials_, className}, std::forward<Parameters>(parameters)...);
    }
    using Module::add;

    /// Quantised if the checkpoint has it so.
    Module& addLinear(const std::string& name, int64_t inputs, int64_t outputs, bool bias = true);
    /// One that makes logits. `table` is the embedding to tie it to, or null.
    Module& addHead(const std::string& name, int64_t inputs, int64_t outputs, Module* table,
                    bool bias = false);
    Module& addEmbedding(const std::string& name, int64_t rows, int64_t width);
    Module& addLayerNorm(const std::string& name, int64_t width, double epsilon);
    Module& addActivation(const std::string& name, const Activation& activation, int64_t width);
    /// It does nothing in inference, and is never called. It is there because device maps name it.
    void addDropout(const std::string& name, const std::string& className = "Dropout");
    Weight& addWeight(const std::string& name, c10::IntArrayRef shape);

    const Materials& materials() const { return *materials_; }
    at::ScalarType dtype() const { return materials_->dtype; }
    /// The size of so many activations.
    int64_t bytes(int64_t elements) const {
        return elements * static_cast<int64_t>(c10::elementSize(dtype()));
    }
    using Module::children;

    /// For the planner, if it is not called as its parent is.
    void setCalls(CallPattern calls) { calls_ = calls; }
    /// Whether its caller is to pass the keywords on. Others are spared having them moved to their device.
    virtual bool takesKeywords() const { return false; }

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

/// A module that the planner is to take as called in another way than its parent.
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
