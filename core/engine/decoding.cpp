#include "core/engine/decoding.h"

#include <ATen/ATen.h>

#include <algorithm>

namespace layerlane {

Decoding::Decoding(CausalLm& model, const RunInputs& inputs, std::vector<int64_t> stopTokens)
    : model_(model),
      stopTokens_(std::move(stopTokens)),
      allLogits_(inputs.allLogits),
      tokensLeft_(inputs.newTokens),
      ids_(inputs.ids.contiguous()),
      padding_(inputs.padding),
      cache_(inputs.shape().context()),
      stopped_(static_cast<size_t>(ids_.size(0))) {
    for (const at::Tensor& row : ids_.unbind()) {
        sequences_.emplace_back(row.const_data_ptr<int64_t>(), row.const_data_ptr<int64_t>() + row.numel());
    }
    if (!inputs.sampling.isGreedy()) sampler_.emplace(inputs.sampling);
    // As in transformers, padding takes no positions when generating, but does in a plain forward pass.
    if (padding_.defined() && inputs.newTokens > 0) positions_ = (padding_.cumsum(1) - 1).clamp_min(0);
}

at::Tensor Decoding::step() {
    return model_
        .call({{ids_},
               {{{keyword::attentionMask, padding_},
                 {keyword::positions, positions_},
                 {keyword::cache, Value::of(&cache_)},
                 {keyword::logitsToKeep, allLogits_ ? Value() : Value::of(int64_t{1})}}}})
        .tensor();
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
    if (tokensLeft_ > 0) {
        ids_ = choose(logits.select(1, -1));
        for (size_t row = 0; row < sequences_.size(); ++row) {
            if (stopped_[row]) continue;
            sequences_[row].push_back(ids_.const_data_ptr<int64_t>()[row]);
            stopped_[row] = std::ranges::count(stopTokens_, sequences_[row].back()) > 0;
        }
        if (padding_.defined()) {
            padding_ = at::cat({padding_, at::ones(ids_.sizes(), padding_.options())}, 1);
            positions_ = positions_.slice(1, -1) + 1;
        }
        --tokensLeft_;
    }
    finished_ = tokensLeft_ == 0 || std::ranges::count(stopped_, false) == 0;
}

}  // namespace layerlane
