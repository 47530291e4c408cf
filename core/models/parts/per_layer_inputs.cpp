#include "core/models/parts/per_layer_inputs.h"

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>

#include "core/device/devices.h"
#include "core/models/parts/norms.h"
#include "core/models/parts/scaled_embedding.h"

namespace layerlane {
namespace {

/// [batch, tokens, layers, width].
constexpr const char* perLayerKeyword = "per_layer_inputs";

}  // namespace

Steps PerLayerInputs::addToStack(Stack& stack) const {
    Module& table =
        stack.add<ScaledEmbedding>("embed_tokens_per_layer", "Gemma4TextScaledWordEmbedding", vocabulary,
                                   layers * width, stack.dtype(), std::sqrt(static_cast<double>(width)));
    Module& projection = stack.addLinear("per_layer_model_projection", hidden, layers * width, false);
    Module& norm = stack.addPart<WideNorm>("per_layer_projection_norm", "Gemma4RMSNorm",
                                           NormShape{width, layers, epsilon}, WideNorm::Scale::Weight);
    // The vectors are copied wherever the work goes, and the hidden state waits while they are made.
    for (const auto& child : stack.children()) stack.holds(*child, stack.bytes(2 * layers * width + hidden));

    const auto project = [&projection, &norm, shape = *this](at::Tensor state, Arguments& arguments) {
        const at::Tensor projected = projection(state).div_(std::sqrt(static_cast<double>(shape.hidden)));
        arguments.keywords.set(perLayerKeyword, norm(projected.unflatten(-1, {shape.layers, -1})));
        return state;
    };
    const auto addRows = [&table](at::Tensor state, Arguments& arguments) {
        const at::Tensor& vectors = arguments.keywords[perLayerKeyword].tensor();
        vectors.add_(moveTensor(table(arguments.tensor(0)), vectors.device()).view(vectors.sizes()))
            .div_(std::numbers::sqrt2);
        return state;
    };
    // The norm has a step only for its place among the calls.
    return {Step::calling(projection, project, {}),
            Step::calling(norm, [](at::Tensor state, Arguments&) { return state; }, {}),
            Step::calling(table, addRows, {})};
}

Step PerLayerInputs::addToBlock(Chain& block, int64_t layer) const {
    Module& activate = block.addActivation("act_fn", activation, width);
    Module& gate = block.addLinear("per_layer_input_gate", hidden, width, false);
    Module& projection = block.addLinear("per_layer_projection", width, hidden, false);
    Module& norm = block.addPart<WideNorm>("post_per_layer_input_norm", "Gemma4RMSNorm",
                                           NormShape{hidden, 1, epsilon}, WideNorm::Scale::Weight);
    const Step timesVector(
        [layer](const at::Tensor& gated, Arguments& arguments) {
            return gated * arguments.keywords[perLayerKeyword].tensor().select(2, layer);
        },
        {});
    return Step::residual({gate, activate, timesVector, projection, norm});
}

}  // namespace layerlane
