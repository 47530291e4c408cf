#include "core/models/decoder.h"

#include <ATen/ATen.h>

#include "core/device/devices.h"

namespace layerlane {
namespace {

std::unique_ptr<Module> makeHead(const DecoderConfig& config) {
    const LinearOptions options{.bias = false, .dtype = config.dtype, .makesLogits = true};
    return (config.tiesEmbeddings ? Quantisation() : config.quantisation)
        .makeLinear("lm_head", config.hidden, config.vocabulary, options);
}

}  // namespace

ModuleDemands DecoderBlock::demands() const {
    const int64_t hidden = config_.bytes(config_.hidden);
    return {
        .inputBytes = hidden,
        .outputBytes = hidden,
        .cpuWorkingBytes = 3 * hidden,
        .gpuWorkingBytes = 3 * hidden,
        .heldBytes = {{attention_->name(), hidden}, {mlpNorm_->name(), hidden}, {mlp_->name(), 2 * hidden}},
        .operators = 3};
}

Value DecoderBlock::forward(Arguments& arguments) {
    at::Tensor hidden = arguments.tensor(0);
    hidden = hidden + attention_->call({{(*attentionNorm_)(hidden)}, arguments.keywords}).tensor();
    return hidden + (*mlp_)((*mlpNorm_)(hidden));
}

int64_t DecoderStack::earlierTokens(const Arguments& arguments) {
    const KvCache* cache = cacheOf(arguments);
    return cache != nullptr ? cache->length() : 0;
}

at::Tensor DecoderStack::positionsOf(const Arguments& arguments) {
    if (const Value& given = arguments.keywords[keyword::positions]; given.isTensor()) return given.tensor();
    const at::Tensor& ids = arguments.tensor(0);
    const int64_t first = earlierTokens(arguments);
    return at::arange(first, first + ids.size(1), ids.options()).unsqueeze(0);
}

at::Tensor DecoderStack::runBlocks(const ModuleList& blocks, at::Tensor hidden, Value rotation,
                                   const Arguments& arguments) {
    const at::Tensor& ids = arguments.tensor(0);
    at::Tensor mask = arguments.keywords[keyword::attentionMask].tensorOrUndefined();
    for (size_t index = 0; index < blocks.size(); ++index) {
        // These follow the hidden state, so that they cross to each device once rather than for each block.
        const auto follow = [&](at::Tensor& tensor) { tensor = moveTensor(tensor, hidden.device()); };
        follow(mask);
        rotation.forEachTensor(follow);
        hidden = blocks[index]
                     .call({{hidden},
                            {{{keyword::attentionMask, mask},
                              {keyword::rotation, rotation},
                              {keyword::cache, arguments.keywords[keyword::cache]}}}})
                     .tensor();
    }
    if (KvCache* cache = cacheOf(arguments)) cache->advance(ids.size(1));
    return hidden;
}

CausalLm::CausalLm(std::string className, const std::string& stackName, std::unique_ptr<DecoderStack> stack,
                   const DecoderConfig& config)
    : Module(std::move(className), ModuleRole::Pipeline),
      config_(config),
      stack_(dynamic_cast<DecoderStack&>(adopt(stackName, std::move(stack)))),
      head_(adopt("lm_head", makeHead(config))) {
    if (config.tiesEmbeddings) head_.weight("weight").tieTo(stack_.tokenEmbedding().weight("weight"));
}

ModuleDemands CausalLm::demands() const {
    // Ids, positions and padding in a few copies; and rotary tables, in the making or copied to where they
    // are used.
    constexpr int64_t indices = 64;
    const int64_t small = indices + 24 * config_.headSize;
    return {.heldBytes = {{stack_.name(), small}, {head_.name(), indices}}, .operators = 15};
}

Value CausalLm::forward(Arguments& arguments) {
    at::Tensor hidden = stack_.call(arguments).tensor();
    if (const Value& keep = arguments.keywords[keyword::logitsToKeep]; !keep.isNothing()) {
        // A copy, so that the other positions are freed.
        if (hidden.size(1) > keep.as<int64_t>()) hidden = hidden.slice(1, -keep.as<int64_t>()).clone();
    }
    return head_(hidden);
}

std::unique_ptr<Module> makeDropout() {
    return std::make_unique<Function>(
        "Dropout", [](const at::Tensor& input) { return input; }, ModuleDemands{.operators = 0});
}

}  // namespace layerlane
