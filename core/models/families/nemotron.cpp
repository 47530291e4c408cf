// Nemotron-H and Nemotron 3, in which a layer is just one of Mamba-2, attention, an MLP or a mixture.

#include "core/base/strings.h"
#include "core/models/decoder.h"
#include "core/models/families.h"
#include "core/models/heads.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/layer_kinds.h"
#include "core/models/parts/mamba.h"
#include "core/models/parts/mixture.h"
#include "core/models/parts/norms.h"

namespace layerlane {
namespace {

class Nemotron {
public:
    Nemotron(JsonView config, ModelOptions options)
        : config_(std::move(config)),
          options_(std::move(options)),
          hidden_(config_["hidden_size"].integerOr(4096, 1, config_limit::hidden)),
          epsilon_(config_["layer_norm_epsilon"].numberOr(1e-5)),
          pattern_(readPattern()) {}

    std::unique_ptr<Model> build() const {
        ModelTraits traits{
            .vocabulary = config_["vocab_size"].integerOr(131072, 1, config_limit::vocabulary),
            .positionLimit = config_["max_position_embeddings"].integerOr(4096, 1, config_limit::positions),
            .names = {"model", {{"backbone", "model"}}, {"mtp"}}};
        const int64_t vocabulary = traits.vocabulary;
        DecoderFrame frame(config_, options_, std::move(traits), "NemotronHForCausalLM", "NemotronHModel");
        Stack& stack = frame.base();
        Module& tokens = stack.addEmbedding("embeddings", vocabulary, hidden_);
        PartList& blocks = PartList::addTo(stack, "layers");
        for (const char kind : pattern_) {
            auto& block = blocks.append<Chain>("NemotronHBlock", hidden_);
            Module& norm = addNorm(block, "norm");
            block.runs({Step::residual({norm, addMixer(block, kind)})});
        }
        stack.runs(inTurn({{tokens}, runBlocks(blocks), {addNorm(stack, "norm_f")}}));
        return frame.finish(hidden_, {});
    }

private:
    /// A letter for each layer: M for Mamba, E for experts, * for attention and - for an MLP.
    std::string readPattern() const {
        constexpr std::string_view letters = "ME*-";
        const JsonView listed = eitherKey(config_, "layers_block_type", "layer_types");
        const JsonView source = listed ? listed : config_["hybrid_override_pattern"];
        std::string pattern = listed ? "" : source.textOr("ME*-");
        for (const JsonView& kind : listed.elements())
            pattern += letters[readLayerKind(kind, {"linear_attention", "moe", "full_attention", "mlp"})];
        if (pattern.empty() || std::ssize(pattern) > config_limit::layers ||
            pattern.find_first_not_of(letters) != std::string::npos)
            source.expect(concat("from 1 to ", config_limit::layers, " layers, each one of M, E, * and -"));
        return pattern;
    }

    Module& addNorm(Composite& parent, const char* name) const {
        return parent.addPart<WideNorm>(name, "NemotronHRMSNorm", NormShape{hidden_, 1, epsilon_},
                                        WideNorm::Scale::Weight);
    }

    Module& addMixer(Chain& block, char kind) const {
        if (kind == 'M')
            return block.addPart<Mamba>("mixer", "NemotronHMamba2Mixer", readMamba())
                .addChildren("NemotronH");
        if (kind == 'E') return addMixture(block);
        return kind == '*' ? addAttention(block)
                           : addMlp(block, "mixer", readMlp("intermediate_size", 21504));
    }

    MambaShape readMamba() const {
        const JsonView groups = eitherKey(config_, "n_groups", "mamba_n_groups");
        const RecurrentHeads heads{groups.integerOr(8, 1, config_limit::heads),
                                   config_["ssm_state_size"].integerOr(128, 1, config_limit::headSize),
                                   config_["mamba_num_heads"].integerOr(128, 1, config_limit::heads),
                                   config_["mamba_head_dim"].integerOr(64, 1, config_limit::headSize)};
        if (heads.heads % heads.keyHeads != 0)
            groups.expect(concat("a divisor of the ", heads.heads, " heads"));
        // transformers applies a limit to prompts but not to generated tokens. Infinity is read as an object.
        const JsonView limit = eitherKey(config_, "time_step_limit", "mamba_dt_limit");
        if (const std::vector<JsonView> ends = limit.elements();
            !ends.empty() && (ends.size() != 2 || ends[0].number() > 0 ||
                              (!ends[1].json().is_object() && ends[1].number() < 1e30)))
            limit.expectBuiltIn("only 0 to infinity");
        return {
            hidden_,
            heads,
            eitherKey(config_, "conv_kernel", "mamba_d_conv").integerOr(4, 1, config_limit::convolutionWidth),
            eitherKey(config_, "use_conv_bias", "mamba_conv_bias").flagOr(true),
            config_["use_bias"].flagOr(false),
            Activation::read(config_["mamba_hidden_act"], "silu"),
            epsilon_,
            options_.hasGgufLayout};
    }

    Module& addAttention(Chain& block) const {
        using enum Attention::Part;
        const int64_t heads = config_["num_attention_heads"].integerOr(32, 1, config_limit::heads);
        const JsonView keyHeads = config_["num_key_value_heads"];
        const AttentionShape shape{hidden_, heads, keyHeads.integerOr(keyHeads.exists() ? heads : 8, 1),
                                   config_["head_dim"].integerOr(128, 1, config_limit::headSize)};
        if (heads % shape.keyValueHeads != 0) keyHeads.expect(concat("a divisor of the ", heads, " heads"));
        auto& attention = block.addPart<Attention>("mixer", "NemotronHAttention", shape);
        attention.addProjections(
            {{{Query, "q_proj", false}, {Key, "k_proj", false}, {Value, "v_proj", false}}});
        attention.addOutput("o_proj", false);
        return attention;
    }

    MlpShape readMlp(const char* key, int64_t usualInner) const {
        return {hidden_, config_[key].integerOr(usualInner, 1, config_limit::inner),
                Activation::read(config_["mlp_hidden_act"], "relu2"), config_["mlp_bias"].flagOr(false)};
    }

    Module& addMlp(Composite& parent, const char* name, const MlpShape& shape) const {
        auto& mlp = parent.addPart<Chain>(name, "NemotronHMLP", hidden_);
        return mlp.runs(addPlainMlp(mlp, shape, "up_proj", "down_proj", "act_fn"));
    }

    Module& addMixture(Chain& block) const {
        MixtureShape shape{
            readMlp("moe_intermediate_size", 7688),
            readGroupedRouterRules(config_, {.experts = 8, .chosen = 2}, std::ranges::count(pattern_, 'E')),
            MixtureShape::Projections::Ungated};
        const JsonView latent = config_["moe_latent_size"];
        const bool bias = std::exchange(shape.expert.bias, false);
        shape.expert.hidden = latent.integerOr(hidden_, 1, config_limit::hidden);
        auto& mixture = block.addPart<Mixture>("mixer", "NemotronHMoE", hidden_, shape);
        mixture.addExperts("NemotronH");
        mixture.addCorrectedRouter("NemotronHTopkRouter");
        mixture.useShared(
            addMlp(mixture, "shared_experts", readMlp("moe_shared_expert_intermediate_size", 7688)));
        if (latent) {
            Module& narrow = mixture.addLinear("fc1_latent_proj", hidden_, shape.expert.hidden, bias);
            mixture.useLatent(narrow,
                              mixture.addLinear("fc2_latent_proj", shape.expert.hidden, hidden_, bias));
        } else {
            for (const char* name : {"fc1_latent_proj", "fc2_latent_proj"})
                mixture.addDropout(name, "Identity");
        }
        return mixture;
    }

    JsonView config_;
    ModelOptions options_;
    int64_t hidden_;
    double epsilon_;
    std::string pattern_;
};

}  // namespace

std::unique_ptr<Model> buildNemotronH(const JsonView& config, const ModelOptions& options) {
    return Nemotron(config, options).build();
}

}  // namespace layerlane
