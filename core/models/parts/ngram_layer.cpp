#include "core/models/parts/ngram_layer.h"

#include <ATen/ATen.h>

#include <cmath>

#include "core/models/parts/recurrent_state.h"

namespace layerlane {

NGramLayer& NGramLayer::addChildren(const NGramShape& nGrams, int64_t convolutionWidth) {
    auto& embedding = addPart<NGramEmbedding>("ple_embedding", shape_.family + "NGramEmbedding", nGrams);
    embedding.addChildren();
    embedding_ = &embedding;
    keys_ = &addLinear("key_proj", nGrams.width, shape_.streams.total(), false);
    values_ = &addLinear("value_proj", nGrams.width, shape_.streams.width, false);
    keyNorm_ = &addStreamNorm(*this, "norm_key", shape_);
    queryNorm_ = &addStreamNorm(*this, "norm_query", shape_);
    convolutionNorm_ = &addStreamNorm(*this, "norm_conv", shape_);
    convolution_ = &addPart<CausalConvolution>(
        "conv1d", "Conv1d",
        CausalConvolution::Shape{shape_.streams.total(), convolutionWidth, false, nGrams.longest});
    return *this;
}

ModuleDemands NGramLayer::demands() const {
    const int64_t all = bytes(shape_.streams.total());
    const int64_t rows = embedding_->demands().outputBytes;
    const int64_t value = bytes(shape_.streams.width);
    const int64_t working = rows + value + 2 * all + 32 * shape_.streams.count;
    return {.inputBytes = all,
            .outputBytes = all,
            .cpuWorkingBytes = working,
            .gpuWorkingBytes = working,
            .heldBytes = {{keys_->name(), rows},
                          {values_->name(), rows + all},
                          {keyNorm_->name(), rows + value + all},
                          {queryNorm_->name(), rows + value + all},
                          {convolutionNorm_->name(), all},
                          {convolution_->name(), 2 * all}},
            .operators = 16};
}

at::Tensor NGramLayer::gatedValues(const Arguments& arguments) const {
    const StreamShape& streams = shape_.streams;
    const at::Tensor rows =
        embedding_->call({{arguments.keywords[keyword::ids]}, arguments.keywords}).tensor();
    at::Tensor agreement = (*keys_)(rows);
    const at::Tensor value = (*values_)(rows);
    agreement = (*keyNorm_)(std::move(agreement));
    agreement.mul_((*queryNorm_)(arguments.tensor(0)));
    agreement =
        streams.apart(agreement).sum(3, /*keepdim=*/true).div_(std::sqrt(static_cast<double>(streams.width)));
    const at::Tensor gates = agreement.abs().clamp_min_(1e-6).sqrt_().mul_(agreement.sign()).sigmoid_();
    return (gates * withPaddingZeroed(value, arguments).unsqueeze(2)).flatten(2);
}

Value NGramLayer::forward(Arguments& arguments) {
    const at::Tensor gated = gatedValues(arguments);
    at::Tensor recent = convolution_->callWithin(arguments, (*convolutionNorm_)(gated));
    return at::silu_(recent).add_(gated);
}

}  // namespace layerlane
