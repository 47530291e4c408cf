#include "core/nn/adaptable.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/nn/layers.h"

namespace layerlane {
namespace {

constexpr int64_t factorItemBytes = sizeof(float);

/// An embedding's factor A, which has a column for each token.
class ColumnLookup final : public Module {
public:
    ColumnLookup(int64_t tokens, int64_t rank)
        : Module("ColumnLookup"),
          weight_(addParameter("weight", {rank, tokens}, at::kFloat,
                               [](const at::Tensor& tensor) { tensor.zero_(); })) {}

    ModuleDemands demands() const override {
        const int64_t output = factorItemBytes * weight_.peek().size(0);
        return {.inputBytes = sizeof(int64_t),
                .outputBytes = output,
                .cpuWorkingBytes = 2 * output + 8,
                .gpuWorkingBytes = 2 * output + 8,
                .operators = 2};
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor& tokens = arguments.tensor(0);
        at::DimVector shape(tokens.sizes());
        shape.push_back(weight_.peek().size(0));
        return weight_.get().index_select(1, tokens.reshape(-1)).t().contiguous().view(shape);
    }

private:
    Weight& weight_;
};

}  // namespace

void Adaptable::adapt(const LowRankUpdate& update) {
    LinearOptions options{.bias = false, .makesLogits = demands().makesLogits};
    if (rowIs_ == RowIs::Token) {
        add<ColumnLookup>(nameOfA(), inputs(), update.rank);
    } else {
        add<Linear>(nameOfA(), inputs(), update.rank, options);
    }
    options.bias = update.hasBias;
    add<Linear>(nameOfB(), update.rank, outputs(), options);
    update_ = update;
}

at::Tensor Adaptable::withUpdate(const at::Tensor& input, at::Tensor output) {
    if (!update_) return output;
    const at::Tensor narrow = (*children()[0])(rowIs_ == RowIs::Token ? input : input.to(at::kFloat));
    // The sum is made in float32, and rounded once.
    output.copy_((*children()[1])(narrow).mul_(update_->scale).add_(output));
    return output;
}

ModuleDemands Adaptable::withUpdate(ModuleDemands demands) const {
    if (!update_) return demands;
    const int64_t wideOutput = factorItemBytes * outputs();
    const bool isNarrow = demands.outputBytes < wideOutput;
    const int64_t wideInput = isNarrow && rowIs_ != RowIs::Token ? factorItemBytes * inputs() : 0;
    const int64_t held = demands.outputBytes + factorItemBytes * update_->rank;
    demands.heldBytes = {{nameOfA(), demands.outputBytes + wideInput}, {nameOfB(), held}};
    // A narrow output may be widened into a copy before it is added.
    demands.cpuWorkingBytes = std::max(demands.cpuWorkingBytes, held + wideOutput * (isNarrow ? 2 : 1));
    demands.gpuWorkingBytes = std::max(demands.gpuWorkingBytes, held + wideOutput * (isNarrow ? 2 : 1));
    demands.operators += 4;
    if (demands.launches) *demands.launches += 4;
    return demands;
}

}  // namespace layerlane
