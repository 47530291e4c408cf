// Gemma 4 without its towers.

#include <ATen/ATen.h>

#include <cmath>

#include "core/base/strings.h"
#include "core/models/families.h"
#include "core/models/families/gemma.h"
#include "core/models/parts/block_links.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/experts.h"
#include "core/models/parts/per_layer_inputs.h"

namespace layerlane {
namespace {

/// It reads the hidden state through a norm and a scale of its own, and scales each expert's weight.
class Gemma4Router final : public Composite {
public:
    Gemma4Router(Origin origin, const RouterRules& rules, const NormShape& input)
        : Composite(std::move(origin)),
          rules_(rules),
          width_(input.width),
          inputScale_(addWeight("scale", {width_})),
          expertScales_(addWeight("per_expert_scale", {rules.experts})),
          norm_(addPart<WideNorm>("norm", "Gemma4RMSNorm", input, WideNorm::Scale::None)),
          projection_(addLinear("proj", width_, rules.experts, false)) {}

    ModuleDemands demands() const override {
        const int64_t working = bytes(width_ + rules_.experts) + rules_.workingBytes();
        return {.inputBytes = bytes(width_),
                .outputBytes = 4 * rules_.experts + choiceBytes * rules_.chosen,
                .cpuWorkingBytes = working,
                .gpuWorkingBytes = working,
                .heldBytes = {{"proj", bytes(width_)}},
                .operators = 10};
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor scores = rules_.scoresOf(projection_(
            norm_(arguments.tensor(0)).mul_(inputScale_.get()).div_(std::sqrt(static_cast<double>(width_)))));
        const at::Tensor choices = rules_.choose(scores, {});
        const at::Tensor scales =
            expertScales_.get().index_select(0, choices.flatten()).view(choices.sizes());
        return Value::Tuple{{scores, rules_.weightsOf(scores, choices).mul_(scales), choices}};
    }

private:
    RouterRules rules_;
    int64_t width_;
    Weight& inputScale_;
    Weight& expertScales_;
    Module& norm_;
    Module& projection_;
};

class Gemma4 {
public:
    Gemma4(const JsonView& config, const ModelOptions& options)
        : config_(config),
          gemma_(config, options, "Gemma4", {262144, 2304, 9216, 30, 8, 4, 256, 131072, 1e-6, 1e4, true}),
          hidden_(gemma_.attention.hidden),
          firstSharing_(gemma_.layers() -
                        config["num_kv_shared_layers"].integerOr(0, 0, gemma_.layers() - 1)),
          globalLacksValues_(config["attention_k_eq_v"].flagOr(false)) {
        if (const JsonView both = config["use_bidirectional_attention"]; both.textOr("vision") != "vision")
            both.expectBuiltIn("only null or vision");
        gemma_.useWideNorms(WideNorm::Scale::Weight);
        useGemmasParts(gemma_, "Gemma4TextScaledWordEmbedding", 0);
        gemma_.family = "Gemma4Text";
        gemma_.stackClass = "Gemma4TextModel";
        gemma_.rotaryClass = "Gemma4TextRotaryEmbedding";
        gemma_.attention.scale = 1;
        gemma_.traits.names.experts = StoredNames::Experts::SplitButSavedWhole;
        gemma_.readWindows(config["sliding_window"].integerOr(512, 1, config_limit::positions),
                           [](int64_t layer) { return (layer + 1) % 6 != 0; });
        gemma_.windows.back() = 0;
        global_ = readGlobalHeads();
        readRopes();
        for (int64_t layer = firstSharing_; layer < gemma_.layers(); ++layer) {
            for (const char* name : {"k_proj", "v_proj", "k_norm"})
                gemma_.traits.names.unused.push_back(concat("model.layers.", layer, ".self_attn.", name));
        }
        perLayer_ = {hidden_,
                     gemma_.layers(),
                     config["vocab_size_per_layer_input"].integerOr(262144, 1, config_limit::vocabulary),
                     config["hidden_size_per_layer_input"].integerOr(256, 0, config_limit::headSize),
                     gemma_.epsilon,
                     gemma_.mlp.activation};
        if (perLayer_.width > 0 && perLayer_.vocabulary < gemma_.traits.vocabulary)
            config["vocab_size_per_layer_input"].expectBuiltIn(
                "only a table with a row for every token of 'vocab_size'");
    }

    std::unique_ptr<Model> build() {
        gemma_.beforeBlocks = [&](Stack& stack) {
            // The vectors are made with the embedding, so blocks that take them cannot run on their own.
            if (firstSharing_ == gemma_.layers() && perLayer_.width == 0) return Steps();
            // Without a cache, the keys and values that are lent stay until the last block.
            for (const auto& child : stack.children())
                stack.holds(*child, stack.bytes(2 * (global_.keyWidth() + gemma_.attention.keyWidth())));
            return inTurn(
                {{BlockLinks::addTo(stack)}, perLayer_.width > 0 ? perLayer_.addToStack(stack) : Steps()});
        };
        return gemma_.build([&](Chain& block, int64_t layer) { fill(block, layer); });
    }

private:
    /// The layers without a window have heads of their own, which newer configs list layer by layer.
    AttentionShape readGlobalHeads() const {
        AttentionShape shape = gemma_.attention;
        const JsonView byLayer = config_["per_layer_config"];
        if (!byLayer.exists()) {
            shape.headSize = config_["global_head_dim"].integerOr(512, 2, config_limit::headSize);
            if (globalLacksValues_)
                shape.keyValueHeads = config_["num_global_key_value_heads"].integerOr(shape.keyValueHeads, 1);
        }
        const std::vector<JsonView> listed = byLayer.members();
        for (const JsonView& own : listed) {
            const int64_t layer = parseInteger(own.key()).value_or(-1);
            const bool isGlobal = layer >= 0 && layer < gemma_.layers() && gemma_.windows[layer] == 0;
            const size_t known = (own["head_dim"] ? 1 : 0) + (own["num_key_value_heads"] ? 1 : 0);
            if (!isGlobal || own.json().size() != known || own.json() != listed.front().json() ||
                std::ssize(listed) != std::ranges::count(gemma_.windows, 0))
                byLayer.expectBuiltIn(
                    "only the same head_dim and num_key_value_heads for all layers with full attention");
            shape.headSize = own["head_dim"].integerOr(shape.headSize, 2, config_limit::headSize);
            shape.keyValueHeads = own["num_key_value_heads"].integerOr(shape.keyValueHeads, 1);
        }
        if (shape.headSize % 2 != 0 || shape.heads % shape.keyValueHeads != 0)
            (byLayer ? byLayer
                     : config_[shape.headSize % 2 != 0 ? "global_head_dim" : "num_global_key_value_heads"])
                .expect("such that heads have an even size, and share their keys equally");
        return shape;
    }

    void readRopes() {
        const Json usual = {
            {"sliding_attention", {{"rope_theta", 1e4}}},
            {"full_attention",
             {{"rope_type", "proportional"}, {"partial_rotary_factor", 0.25}, {"rope_theta", 1e6}}}};
        const JsonView ropes = config_["rope_parameters"] ? config_["rope_parameters"]
                                                          : config_.asMember("rope_parameters", usual);
        if (config_["rope_scaling"]) config_["rope_scaling"].expectBuiltIn("gemma4_text only without it");
        RopeConfig::Defaults wide = gemma_.ropeDefaults;
        wide.headSize = global_.headSize;
        gemma_.ropes = {RopeConfig::read(config_, ropes["full_attention"], wide),
                        RopeConfig::read(config_, ropes["sliding_attention"], gemma_.ropeDefaults)};
    }

    Module& addNorm(Chain& block, const char* name) const { return gemma_.addNorm(block, name, hidden_, 1); }

    Attention& addAttention(Chain& block, int64_t layer) {
        using enum Attention::Part;
        AttentionShape shape = gemma_.attentionOf(layer);
        const bool slides = shape.window > 0;
        if (!slides) {
            shape = global_;
            shape.rotation = Rotation{.turnsWholeHeads = true};
        }
        const bool bias = gemma_.queryKeyValueBias;
        auto& attention = block.addPart<Attention>("self_attn", "Gemma4TextAttention", shape);
        attention.addProjection({Query, "q_proj", bias});
        attention.useNorm(Query, gemma_.addNorm(attention, "q_norm", shape.headSize, shape.heads));
        Attention*& lender = latestWithKeys_.at(slides ? 1 : 0);
        if (layer < firstSharing_) {
            lender = &attention;
            attention.useNorm(Key, gemma_.addNorm(attention, "k_norm", shape.headSize, shape.keyValueHeads));
            attention.useNorm(Value, attention.addPart<WideNorm>(
                                         "v_norm", "Gemma4RMSNorm",
                                         NormShape{shape.headSize, shape.keyValueHeads, gemma_.epsilon},
                                         WideNorm::Scale::None));
            attention.addProjection({Key, "k_proj", bias});
            if (slides || !globalLacksValues_) attention.addProjection({Value, "v_proj", bias});
        } else if (lender != nullptr) {
            attention.useKeysOf(*lender);
        } else {
            config_["num_kv_shared_layers"].expect(
                "few enough to leave a layer of each type with keys of its own");
        }
        attention.addOutput("o_proj", bias);
        return attention;
    }

    /// Gives the step that adds the experts' output to that of `dense`.
    Step addExpertsBeside(Chain& block, Steps dense) const {
        constexpr const char* routed = "router_output";
        MixtureShape shape{
            gemma_.mlp,
            readRouterRules(config_["num_experts"], config_["num_experts"].integer(1),
                            config_["top_k_experts"], config_["top_k_experts"].integer(1), gemma_.layers())};
        shape.expert.inner = config_["moe_intermediate_size"].integer(1, config_limit::inner);
        Module& router = block.addPart<Gemma4Router>("router", "Gemma4TextRouter", shape.router,
                                                     NormShape{hidden_, 1, gemma_.epsilon});
        Experts& experts = Experts::addTo(block, "Gemma4Text", shape);
        dense.emplace_back(addNorm(block, "post_feedforward_layernorm_1"));
        Module& after = addNorm(block, "post_feedforward_layernorm_2");
        Module& before = addNorm(block, "pre_feedforward_layernorm_2");
        const auto route = [&router](at::Tensor hidden, Arguments& arguments) {
            arguments.keywords.set(routed, router.call({{hidden.flatten(0, 1)}}));
            return hidden;
        };
        const auto mix = [&experts](const at::Tensor& hidden, Arguments& arguments) {
            const at::Tensor sum = experts.callRouted(hidden.flatten(0, 1), arguments.keywords[routed]);
            arguments.keywords.set(routed, {});
            return sum.view(hidden.sizes());
        };
        return Step::sum(
            {std::move(dense),
             {Step::calling(router, route, {}), before, Step::calling(experts, mix, {}), after}});
    }

    void fill(Chain& block, int64_t layer) {
        Module& attention = addAttention(block, layer);
        const bool isWide = layer >= firstSharing_ && config_["use_double_wide_mlp"].flagOr(false);
        Module& mlp = gemma_.addMlp(block, "mlp", gemma_.mlp.inner * (isWide ? 2 : 1));
        const std::array norms{
            &addNorm(block, "input_layernorm"), &addNorm(block, "post_attention_layernorm"),
            &addNorm(block, "pre_feedforward_layernorm"), &addNorm(block, "post_feedforward_layernorm")};
        const Steps ownInput = perLayer_.width > 0 ? Steps{perLayer_.addToBlock(block, layer)} : Steps();
        Steps feedForward{norms[2], mlp};
        if (config_["enable_moe_block"].flagOr(false)) feedForward = {addExpertsBeside(block, feedForward)};
        const Weight& scalar = block.addStoredBuffer("layer_scalar", {1}, block.dtype());
        const Step scale(
            [&scalar](const at::Tensor& hidden, Arguments&) { return hidden.mul_(scalar.get()); },
            {.copies = 0});
        block.runs(inTurn({{Step::residual({norms[0], attention, norms[1]}),
                            Step::residual(inTurn({feedForward, {norms[3]}}))},
                           ownInput,
                           {scale}}));
    }

    JsonView config_;
    LlamaLike gemma_;
    int64_t hidden_;
    /// From this layer on, each attends to the keys and values of the latest one of its type that has any.
    int64_t firstSharing_;
    bool globalLacksValues_;
    AttentionShape global_{.heads = 1};
    PerLayerInputs perLayer_;
    /// Without a window, and with one.
    std::array<Attention*, 2> latestWithKeys_{};
};

}  // namespace

std::unique_ptr<Model> buildGemma4(const JsonView& config, const ModelOptions& options) {
    return Gemma4(config, options).build();
}

}  // namespace layerlane
