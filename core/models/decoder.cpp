#include "core/models/decoder.h"

#include <ATen/ATen.h>

#include <map>

#include "core/device/devices.h"

namespace layerlane {
namespace {

class LanguageModelHead final : public Linear {
public:
    explicit LanguageModelHead(const DecoderConfig& config)
        : Linear(config.hidden, config.vocabulary, {false, config.dtype}),
          logitBytes_(config.bytes(config.vocabulary)) {}

    ModuleDemands demands() const override { return {.workingBytesPerOutput = logitBytes_}; }

private:
    int64_t logitBytes_;
};

}  // namespace

ModuleDemands DecoderBlock::demands() const {
    // The residual, a sublayer's input and output with their copies on other devices, and a float32 norm.
    return {.workingBytesPerToken = config_.bytes(6 * config_.hidden) + 8 * config_.hidden};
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

at::Tensor DecoderStack::runBlocks(const ModuleList& blocks, const std::vector<int64_t>& windows,
                                   at::Tensor hidden, Value rotation, const Arguments& arguments) {
    const at::Tensor& ids = arguments.tensor(0);
    const at::Tensor padding = arguments.keywords[keyword::attentionMask].tensorOrUndefined();
    std::map<int64_t, at::Tensor> masks;
    for (const int64_t window : windows) {
        if (masks.contains(window)) continue;
        masks[window] = attentionMask(earlierTokens(arguments), ids.size(1), window, padding, ids.device());
    }
    for (size_t index = 0; index < blocks.size(); ++index) {
        // These follow the hidden state, so that they cross to each device once rather than for each block.
        const auto follow = [&](at::Tensor& tensor) { tensor = moveTensor(tensor, hidden.device()); };
        at::Tensor& mask = masks[windows[index]];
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
      head_(add<LanguageModelHead>("lm_head", config)) {
    if (config.tiesEmbeddings) head_.weight("weight").tieTo(stack_.tokenEmbedding().weight("weight"));
}

ModuleDemands CausalLm::demands() const {
    // Hidden states between blocks, rotary tables, ids and positions; masks; logits and their gathered copy.
    return {.workingBytesPerToken =
                config_.bytes(4 * config_.hidden) + 8 * config_.hidden + 24 * config_.headSize + 64,
            .workingBytesPerTokenPair = 4,
            .workingBytesPerOutput = config_.bytes(2 * config_.vocabulary)};
}

Value CausalLm::forward(Arguments& arguments) {
    at::Tensor hidden = stack_.call(arguments).tensor();
    if (const Value& keep = arguments.keywords[keyword::logitsToKeep]; !keep.isNothing()) {
        hidden = hidden.slice(1, -keep.as<int64_t>());
    }
    return head_(hidden);
}

std::unique_ptr<Module> makeDropout() {
    return std::make_unique<Function>("Dropout", [](const at::Tensor& input) { return input; });
}

}  // namespace layerlane
