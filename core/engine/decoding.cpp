#include "core/engine/decoding.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/interpreter/graph_pass.h"

namespace layerlane {

Decoding::Decoding(Model& model, const RunInputs& inputs, std::vector<int64_t> stopTokens)
    : model_(model),
      inputs_(inputs),
      stopTokens_(std::move(stopTokens)),
      ids_(inputs.ids.defined() ? inputs.ids.contiguous() : inputs.source),
      padding_(inputs.padding),
      cache_(inputs.ids.defined() ? ids_.size(1) + inputs.newTokens : 0),
      sequences_(inputs.shape().batch),
      stopped_(sequences_.size()) {
    for (int64_t row = 0; inputs.ids.defined() && row < ids_.size(0); ++row) {
        const auto* first = ids_[row].const_data_ptr<int64_t>();
        sequences_[row].assign(first, first + ids_.size(1));
    }
    if (!inputs.sampling.isGreedy()) sampler_.emplace(inputs.sampling);
    // As in transformers, padding takes no positions when generating, but does in a plain forward pass.
    if (padding_.defined() && inputs.newTokens > 0) positions_ = (padding_.cumsum(1) - 1).clamp_min(0);
}

at::Tensor Decoding::step() {
    const ModelTraits& traits = model_.traits();
    if (traits.task == Task::RunGraph) return runGraph();
    if (!generates(traits.task))
        return model_
            .call({{ids_}, {{{keyword::attentionMask, padding_}, {keyword::tokenTypes, inputs_.tokenTypes}}}})
            .tensor();

    if (cache_.length() < traits.restartsAfter) {
        earlierIds_ = earlierIds_.defined() ? at::cat({earlierIds_, ids_}, 1) : ids_;
    } else if (traits.restartsAfter > 0 && cache_.length() == traits.restartsAfter) {
        restart();
    }
    const bool isFirst = generated_ == 0;
    Arguments arguments{
        {ids_},
        {{{keyword::attentionMask, padding_},
          {keyword::positions, positions_},
          {keyword::cache, Value::of(&cache_)},
          {keyword::logitsToKeep, inputs_.allLogits && isFirst ? Value() : Value::of(int64_t{1})}}}};
    if (hasEncoderAndDecoder(traits.task)) {
        if (isFirst) arguments.keywords.set(keyword::source, inputs_.source);
        arguments.keywords.set(keyword::sourceMask, inputs_.sourcePadding);
    }
    return model_.call(std::move(arguments)).tensor();
}

at::Tensor Decoding::runGraph() {
    const std::vector<at::Tensor>& inputs = inputs_.graphTensors;
    const Value outputs =
        model_.call({{inputs.begin(), inputs.end()}, {{{GraphPass::markerKeyword, at::empty({0})}}}});
    outputs_.clear();
    for (const auto& [name, output] : outputs.map().items) outputs_.emplace_back(name, output.tensor());
    return outputs_.front().second;
}

void Decoding::restart() {
    ids_ = at::cat({std::exchange(earlierIds_, {}), ids_}, 1);
    cache_ = KvCache(inputs_.ids.size(1) + inputs_.newTokens);
    if (padding_.defined()) positions_ = (padding_.cumsum(1) - 1).clamp_min(0);
}

at::Tensor Decoding::choose(const at::Tensor& logits) {
    if (!sampler_) return logits.argmax(-1, /*keepdim=*/true);
    const at::Tensor ids = at::empty({logits.size(0), 1}, at::kLong);
    for (int64_t row = 0; row < logits.size(0); ++row) {
        const at::Tensor wide = logits[row].to(at::kFloat).contiguous();
        ids.mutable_data_ptr<int64_t>()[row] =
            sampler_->draw({wide.const_data_ptr<float>(), static_cast<size_t>(wide.numel())});
    }
    return ids;
}

void Decoding::accept(const at::Tensor& logits) {
    if (generated_ < inputs_.newTokens) {
        ids_ = choose(inputs_.rules.apply(logits.select(1, -1), generated_));
        for (size_t row = 0; row < sequences_.size(); ++row) {
            if (stopped_[row]) continue;
            sequences_[row].push_back(ids_.const_data_ptr<int64_t>()[row]);
            stopped_[row] = std::ranges::count(stopTokens_, sequences_[row].back()) > 0;
        }
        if (padding_.defined()) {
            padding_ = at::cat({padding_, at::ones(ids_.sizes(), padding_.options())}, 1);
            positions_ = positions_.slice(1, -1) + 1;
        }
        ++generated_;
    }
    finished_ = generated_ == inputs_.newTokens || std::ranges::count(stopped_, false) == 0;
}

}  // namespace layerlane
