#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/models/attention.h"
#include "core/models/decoder_config.h"
#include "core/nn/layers.h"

// What decoder-only families share. Each family's constructors add the children, in transformers' order.
namespace layerlane {

/// Norm, attention and residual; then norm, MLP and residual.
class DecoderBlock : public Module {
public:
    ModuleDemands demands() const override;

protected:
    DecoderBlock(std::string className, DecoderConfig config)
        : Module(std::move(className)), config_(std::move(config)) {}
    Value forward(Arguments& arguments) override;

    Module* attentionNorm_ = nullptr;
    Module* attention_ = nullptr;
    Module* mlpNorm_ = nullptr;
    Module* mlp_ = nullptr;

private:
    DecoderConfig config_;
};

/// From token ids to the last hidden state.
class DecoderStack : public Module {
public:
    virtual Module& tokenEmbedding() const = 0;

protected:
    explicit DecoderStack(std::string className) : Module(std::move(className), ModuleRole::Pipeline) {}

    static int64_t earlierTokens(const Arguments& arguments);
    /// Those given, or else the ones that follow the cache.
    static at::Tensor positionsOf(const Arguments& arguments);

    /// `rotation` may be nothing.
    static at::Tensor runBlocks(const ModuleList& blocks, at::Tensor hidden, Value rotation,
                                const Arguments& arguments);
};

/// From token ids [batch, tokens] to logits [batch, tokens, vocabulary].
class CausalLm : public Module {
public:
    CausalLm(std::string className, const std::string& stackName, std::unique_ptr<DecoderStack> stack,
             const DecoderConfig& config);

    const DecoderConfig& config() const { return config_; }
    /// The stack's name, which some checkpoints leave out of theirs.
    std::string basePrefix() const { return stack_.path(); }
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    DecoderConfig config_;
    DecoderStack& stack_;
    Module& head_;
};

/// Dropout does nothing in inference, and is never called. It is there because device maps name it.
std::unique_ptr<Module> makeDropout();

}  // namespace layerlane
