#include "core/models/families/stream_decoder.h"

#include "core/models/heads.h"

namespace layerlane {

std::unique_ptr<Model> StreamDecoder::build(const LlamaLike& model) const {
    DecoderFrame frame(model.config, model.options, model.allTraits(), model.generatorClass,
                       model.stackClass);
    Stack& stack = frame.base();
    Module& tokens = addStreamEmbedding(stack, "embed_tokens", model.traits.vocabulary, streams);
    PartList& blocks = PartList::addTo(stack, "layers");
    for (int64_t layer = 0; layer < model.layers(); ++layer)
        fillBlock(blocks.append<StreamBlock>(model.family + "DecoderLayer", streams), layer);
    const Ends ends = addEnds(stack);
    const Step passIds =
        Step::aside([](Arguments& arguments) { arguments.keywords.set(keyword::ids, arguments.tensor(0)); });
    stack.runs(inTurn({ends.before, {passIds, tokens}, runBlocks(blocks), ends.after}));
    return frame.finish(streams.width, {.table = model.ties ? &tokens : nullptr});
}

void finishHyperBlock(StreamBlock& block, const LlamaLike& model, const HyperShape& shape, Module& attention,
                      Module& feedForward) {
    Module& first = model.addNorm(block, "input_layernorm", shape.streams.width, 1);
    Module& second = model.addNorm(block, "post_attention_layernorm", shape.streams.width, 1);
    HyperConnection& toAttention = HyperConnection::addTo(block, "attn_hc", shape);
    HyperConnection& toFeedForward = HyperConnection::addTo(block, "ffn_hc", shape);
    block.runs({{}, &toAttention, {first, attention}}, {{}, &toFeedForward, {second, feedForward}});
}

double readMlpLimit(const JsonView& config) {
    const double limit = config["swiglu_limit"].numberOr(10);
    if (limit <= 0) config["swiglu_limit"].expectBuiltIn("only a number above 0");
    return limit;
}

}  // namespace layerlane
