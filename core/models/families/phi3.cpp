#include "core/models/families.h"
#include "core/models/families/llama_like.h"

namespace layerlane {

std::unique_ptr<Model> buildPhi3(const JsonView& config, const ModelOptions& options) {
    LlamaLike phi(config, options, "Phi3",
                  {.vocabulary = 32064,
                   .hidden = 3072,
                   .inner = 8192,
                   .positions = 4096,
                   .epsilon = 1e-5,
                   .turnsPartOfAHead = true});
    AttentionShape shape = phi.attention;
    shape.window = phi.readWindow(0);
    std::ranges::fill(phi.windows, shape.window);
    shape.rotation = Rotation();
    return phi.build([&](Chain& block, int64_t /*layer*/) {
        auto& attention = block.addPart<Attention>("self_attn", "Phi3Attention", shape);
        attention.addOutput("o_proj", false);
        attention.useJoined(
            attention.addLinear("qkv_proj", shape.hidden, shape.queryWidth() + 2 * shape.keyWidth(), false));
        auto& mlp = block.addPart<GatedMlp>("mlp", "Phi3MLP", phi.mlp);
        phi.finishBlock(block, attention,
                        mlp.addChildren({"gate_up_proj", nullptr, "down_proj", "activation_fn"}));
        block.addDropout("resid_attn_dropout");
        block.addDropout("resid_mlp_dropout");
    });
}

}  // namespace layerlane
