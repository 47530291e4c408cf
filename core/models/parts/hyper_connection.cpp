#include "core/models/parts/hyper_connection.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/kernels/block_steps.h"
#include "core/kernels/cpu/threads.h"
#include "core/models/parts/config_limits.h"
#include "core/nn/matrix_operations.h"

namespace layerlane {
namespace {

constexpr int64_t mostIterations = 1000;

/// Scales each row, or each column, of a square matrix to add up to nearly 1. `between` is the distance from
/// one of those to the next, and `along` that between its numbers.
void scaleToOne(std::span<float> matrix, size_t size, size_t between, size_t along, float least) {
    for (size_t line = 0; line < size; ++line) {
        float sum = 0;
        for (size_t index = 0; index < size; ++index) sum += matrix[line * between + index * along];
        for (size_t index = 0; index < size; ++index) matrix[line * between + index * along] /= sum + least;
    }
}

/// Turns one token's logits into its weights, in place: for reading, for adding, and for mixing.
void weighToken(std::span<float> numbers, const HyperShape& shape) {
    const auto size = static_cast<size_t>(shape.streams.count);
    const auto least = static_cast<float>(shape.least);
    for (float& reading : numbers.first(size)) reading = 1 / (1 + std::exp(-reading)) + least;
    for (float& adding : numbers.subspan(size, size)) adding = 2 / (1 + std::exp(-adding));
    const std::span<float> matrix = numbers.subspan(2 * size);
    for (size_t first = 0; first < matrix.size(); first += size) {
        const std::span<float> row = matrix.subspan(first, size);
        const float largest = std::ranges::max(row);
        for (float& number : row) number = std::exp(number - largest);
    }
    scaleToOne(matrix, size, size, 1, 0);
    for (float& number : matrix) number += least;
    scaleToOne(matrix, size, 1, size, least);
    for (int64_t iteration = 1; iteration < shape.iterations; ++iteration) {
        scaleToOne(matrix, size, size, 1, least);
        scaleToOne(matrix, size, 1, size, least);
    }
}

/// The CPU does this for a GPU too. It is a few numbers for each token, and would take a hundred operators.
void weighTokens(const at::Tensor& logits, const HyperShape& shape) {
    const int64_t each = logits.size(-1);
    std::vector<float> numbers(static_cast<size_t>(logits.numel()));
    const at::Tensor onCpu = at::from_blob(numbers.data(), logits.sizes(), at::kFloat).copy_(logits);
    shareOut(logits.numel() / each, 16, logits.numel() * shape.iterations, [&](int64_t first, int64_t count) {
        for (int64_t token = first; token < first + count; ++token)
            weighToken({numbers.data() + token * each, static_cast<size_t>(each)}, shape);
    });
    logits.copy_(onCpu);
}

/// `wide` is the streams in float32, and `weights` is [batch, tokens, streams].
at::Tensor weighedSum(const at::Tensor& wide, const at::Tensor& weights, const StreamShape& streams) {
    return at::bmm(weights.reshape({-1, 1, streams.count}), streams.apart(wide).flatten(0, 1))
        .view({wide.size(0), wide.size(1), streams.width});
}

/// For a module that normalises the streams in float32, makes `weights` numbers of them, and adds them up.
ModuleDemands weighingDemands(const Composite& module, const StreamShape& streams, int64_t weights) {
    const int64_t wide = 4 * streams.total();
    const int64_t widened = module.dtype() == at::kFloat ? 0 : wide;
    // The CPU's product rearranges the normalised streams in a copy.
    return {.inputBytes = module.bytes(streams.total()),
            .outputBytes = module.bytes(streams.width),
            .cpuWorkingBytes = widened + 2 * wide + 8 * weights,
            .gpuWorkingBytes = widened + std::max(wide, 6 * streams.width) + 8 * weights,
            .heldBytes = {{"input_norm", widened}},
            .operators = 10};
}

Module& addFloat32Norm(Composite& parent, const HyperShape& shape) {
    const int64_t wide = 4 * shape.streams.total();
    return parent.add<Function>(
        "input_norm", shape.family + "UnweightedRMSNorm",
        [epsilon = shape.normEpsilon](const at::Tensor& input) { return normalisedWide(input, {}, epsilon); },
        ModuleDemands{.inputBytes = wide,
                      .outputBytes = wide,
                      .cpuWorkingBytes = wide + 16,
                      .gpuWorkingBytes = wide + 16,
                      .operators = 5});
}

class WeighingHead final : public Composite {
public:
    WeighingHead(Origin origin, HyperShape shape)
        : Composite(std::move(origin)),
          shape_(std::move(shape)),
          matrix_(addWeight("hc_fn", {shape_.streams.count, shape_.streams.total()}, at::kFloat)),
          base_(addWeight("hc_base", {shape_.streams.count}, at::kFloat)),
          scale_(addWeight("hc_scale", {1}, at::kFloat)),
          norm_(addFloat32Norm(*this, shape_)) {}

    ModuleDemands demands() const override {
        return weighingDemands(*this, shape_.streams, shape_.streams.count);
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor wide = arguments.tensor(0).to(at::kFloat);
        const at::Tensor weights = multiply(norm_(wide), matrix_, {}, Product::RowIs::Output);
        weights.mul_(scale_.get()).add_(base_.get()).sigmoid_().add_(shape_.least);
        return weighedSum(wide, weights, shape_.streams).to(dtype());
    }

private:
    HyperShape shape_;
    Weight& matrix_;
    Weight& base_;
    Weight& scale_;
    Module& norm_;
};

}  // namespace

HyperShape HyperShape::read(const JsonView& config, int64_t hidden, double normEpsilon, std::string family) {
    return {{config["hc_mult"].integerOr(4, 1, config_limit::streams), hidden},
            config["hc_sinkhorn_iters"].integerOr(20, 0, mostIterations),
            config["hc_eps"].numberOr(1e-6),
            normEpsilon,
            std::move(family)};
}

HyperConnection::HyperConnection(Origin origin, HyperShape shape)
    : StreamConnection(std::move(origin)),
      shape_(std::move(shape)),
      matrix_(addWeight("fn", {weightCount(), shape_.streams.total()}, at::kFloat)),
      base_(addWeight("base", {weightCount()}, at::kFloat)),
      scales_(addWeight("scale", {3}, at::kFloat)),
      norm_(addFloat32Norm(*this, shape_)) {}

HyperConnection& HyperConnection::addTo(Composite& block, const std::string& name, const HyperShape& shape) {
    return block.addPart<HyperConnection>(name, shape.family + "HyperConnection", shape);
}

std::vector<std::pair<std::string, std::string>> HyperConnection::renames() {
    return {{"hc_attn_fn", "attn_hc.fn"},       {"hc_attn_base", "attn_hc.base"},
            {"hc_attn_scale", "attn_hc.scale"}, {"hc_ffn_fn", "ffn_hc.fn"},
            {"hc_ffn_base", "ffn_hc.base"},     {"hc_ffn_scale", "ffn_hc.scale"}};
}

ModuleDemands HyperConnection::demands() const {
    ModuleDemands own = weighingDemands(*this, shape_.streams, weightCount());
    own.outputBytes += 4 * weightCount();
    own.operationsPerToken = 2 * (shape_.streams.count + 2) * shape_.streams.total();
    return own;
}

Value HyperConnection::forward(Arguments& arguments) {
    const int64_t count = shape_.streams.count;
    const at::Tensor wide = arguments.tensor(0).to(at::kFloat);
    const at::Tensor weights = multiply(norm_(wide), matrix_, {}, Product::RowIs::Output);
    const std::vector<at::Tensor> kinds = weights.split_with_sizes({count, count, count * count}, -1);
    for (int64_t kind = 0; kind < 3; ++kind) kinds[kind].mul_(scales_.get().narrow(0, kind, 1));
    weighTokens(weights.add_(base_.get()), shape_);
    return Value::Tuple{{weighedSum(wide, kinds[0], shape_.streams).to(dtype()), weights}};
}

at::Tensor HyperConnection::merge(const at::Tensor& streams, const at::Tensor& output,
                                  const at::Tensor& weights) const {
    const int64_t count = shape_.streams.count;
    const at::Tensor narrow = weights.flatten(0, 1).to(dtype());
    const at::Tensor mixing = narrow.slice(1, 2 * count).unflatten(1, {count, count}).transpose(1, 2);
    return (narrow.narrow(1, count, count).unsqueeze(2) * output.flatten(0, 1).unsqueeze(1))
        .baddbmm_(mixing.contiguous(), shape_.streams.apart(streams).flatten(0, 1))
        .view(streams.sizes());
}

Module& addWeighingHead(Stack& stack, const std::string& name, const HyperShape& shape) {
    return stack.addPart<WeighingHead>(name, shape.family + "HyperHead", shape);
}

Module& addAveragingHead(Stack& stack, const std::string& name, const HyperShape& shape) {
    const int64_t output = stack.bytes(shape.streams.width);
    return stack.add<Function>(
        name, shape.family + "HyperHead",
        [streams = shape.streams](const at::Tensor& hidden) {
            return streams.apart(hidden).sum(2).div_(streams.count);
        },
        ModuleDemands{.inputBytes = stack.bytes(shape.streams.total()),
                      .outputBytes = output,
                      .cpuWorkingBytes = output,
                      .gpuWorkingBytes = output,
                      .operators = 2});
}

}  // namespace layerlane
