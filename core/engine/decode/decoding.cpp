#include "core/engine/decode/decoding.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/models/exported/graph_pass.h"

namespace layerlane {
namespace {

std::vector<int64_t> tokensOfRow(const at::Tensor& ids, int64_t row) {
    if (!ids.defined() || ids.is_floating_point()) return {};
    const at::Tensor tokens = ids[row].contiguous();
    return {tokens.const_data_ptr<int64_t>(), tokens.const_data_ptr<int64_t>() + tokens.numel()};
}

}  // namespace

Decoding::Decoding(OpenModel& model, const RunInputs& inputs, std::vector<int64_t> stopTokens)
    : Decoding(model.module(), inputs, std::move(stopTokens), &model.sessionPlan()) {
    if (inputs.keptContext == 0) {
        model.dropKeptSession();
    } else {
        session_ = &model.keptSession(inputs.keptContext, inputs.chunkTokens);
        cachedTokens_ = session_->rewindFor(rows_.front().tokens());
        ids_ = ids_.slice(1, cachedTokens_);
    }
    if (mayDraft(model.outline(), inputs.shape())) speculation_.emplace(*session_, model.sessionPlan());
}

Decoding::Decoding(Model& model, const RunInputs& inputs, std::vector<int64_t> stopTokens,
                   const SessionPlan* plan)
    : model_(model),
      inputs_(inputs.whole()),
      stopTokens_(std::move(stopTokens)),
      ids_(inputs.ids.defined() ? inputs.ids.contiguous() : inputs_.source),
      padding_(inputs.padding),
      plan_(plan),
      source_(inputs_.source) {
    for (int64_t row = 0, batch = inputs.shape().batch; row < batch; ++row) {
        if (inputs_.transcriptTokens) transcripts_.emplace_back(inputs_, row);
        rows_.emplace_back(inputs_.generation, stopTokens_, inputs_.tokenizer, startOf(row));
    }
    if (!inputs.sampling.isGreedy()) sampler_.emplace(inputs.sampling);
    startSession();
}

void Decoding::startSession() {
    const int64_t capacity = inputs_.ids.defined() ? inputs_.ids.size(1) + inputs_.newTokens : 0;
    session_ = &ownSession_.emplace(model_, capacity, inputs_.chunkTokens, plan_);
}

Continuation::Start Decoding::startOf(int64_t row) const {
    if (!transcripts_.empty()) return transcripts_[row].start();
    Continuation::Start start{.prompt = tokensOfRow(inputs_.ids, row), .newTokens = inputs_.newTokens};
    if (inputs_.generation.rules.empty()) return start;
    if (inputs_.padding.defined())
        start.padding = inputs_.padding[row].to(at::kByte).argmax().item<int64_t>();
    start.source = inputs_.source.defined() ? tokensOfRow(inputs_.source, row) : start.prompt;
    return start;
}

at::Tensor Decoding::step(const std::function<void(int64_t, int64_t)>& promptProgress) {
    const ModelTraits& traits = model_.traits();
    if (traits.task == Task::RunGraph) return runGraph();
    if (!generates(traits.task))
        return model_
            .call({{ids_}, {{{keyword::attentionMask, padding_}, {keyword::tokenTypes, inputs_.tokenTypes}}}})
            .tensor();

    const bool isFirst = generated_ == 0;
    // The last token is chosen, but never read.
    if (speculation_ && !isFirst)
        return speculation_->step(rows_.front(), sampler_, guesses_ ? inputs_.newTokens - generated_ - 1 : 0);
    return session_->feed({ids_, padding_, inputs_.newTokens > 0, isFirst ? source_ : at::Tensor(),
                           inputs_.sourcePadding, isFirst && inputs_.allLogits,
                           isFirst ? promptProgress : nullptr,
                           speculation_ ? speculation_->hiddenListenerFor(rows_.front().tokens()) : nullptr});
}

at::Tensor Decoding::runGraph() {
    const std::vector<at::Tensor>& inputs = inputs_.graphTensors;
    const Value outputs =
        model_.call({{inputs.begin(), inputs.end()}, {{{GraphPass::markerKeyword, at::empty({0})}}}});
    outputs_.clear();
    for (const auto& [name, output] : outputs.map().items) outputs_.emplace_back(name, output.tensor());
    return outputs_.front().second;
}

at::Tensor Decoding::choose(const at::Tensor& logits) {
    if (!sampler_ && std::ranges::none_of(rows_, &Continuation::hasRules))
        return logits.argmax(-1, /*keepdim=*/true);
    const at::Tensor ids = at::empty({logits.size(0), 1}, at::kLong);
    const at::Tensor wide = at::empty({logits.size(1)}, at::kFloat);
    const std::span scores(wide.mutable_data_ptr<float>(), static_cast<size_t>(wide.numel()));
    for (int64_t row = 0; row < logits.size(0); ++row) {
        wide.copy_(logits[row]);
        rows_[row].constrain(scores);
        ids.mutable_data_ptr<int64_t>()[row] =
            sampler_ ? sampler_->draw(scores) : wide.argmax().item<int64_t>();
    }
    return ids;
}

void Decoding::accept(const at::Tensor& logits) {
    if (generated_ < inputs_.newTokens) {
        ids_ = choose(logits.select(1, -1));
        for (size_t row = 0; row < rows_.size(); ++row) {
            if (rows_[row].stopReason()) continue;
            rows_[row].append(ids_.const_data_ptr<int64_t>()[row]);
            if (!transcripts_.empty()) transcripts_[row].follow(rows_[row]);
        }
        if (padding_.defined()) padding_ = at::cat({padding_, at::ones(ids_.sizes(), padding_.options())}, 1);
        ++generated_;
    }
    finished_ = generated_ == inputs_.newTokens || std::ranges::all_of(rows_, [](const Continuation& row) {
                    return row.stopReason().has_value();
                });
    if (finished_) session_->forgetGuesses();
}

void Decoding::stop() {
    for (Continuation& row : rows_) row.stop();
    finished_ = true;
    session_->forgetGuesses();
}

bool Decoding::nextWindow() {
    if (std::ranges::all_of(transcripts_, &Transcript::isFinished)) return false;
    // A row whose sound has ended stays stopped, and only keeps the batch in its shape.
    if (source_.is_same(inputs_.source)) source_ = source_.clone();
    for (size_t row = 0; row < rows_.size(); ++row) {
        if (transcripts_[row].isFinished()) continue;
        source_[static_cast<int64_t>(row)].copy_(transcripts_[row].features());
        rows_[row] =
            Continuation(inputs_.generation, stopTokens_, inputs_.tokenizer, transcripts_[row].start());
    }
    ids_ = inputs_.ids;
    startSession();
    generated_ = 0;
    finished_ = false;
    return true;
}

const std::vector<int64_t>& Decoding::sequence(size_t row) const {
    return transcripts_.empty() ? rows_[row].tokens() : transcripts_[row].tokens();
}

std::vector<std::vector<int64_t>> Decoding::sequences() const {
    std::vector<std::vector<int64_t>> all;
    all.reserve(rows_.size());
    for (size_t row = 0; row < rows_.size(); ++row) all.push_back(sequence(row));
    return all;
}

std::optional<StopReason> Decoding::stopReason(size_t row) const {
    return transcripts_.empty() ? rows_[row].stopReason() : transcripts_[row].stopReason();
}

bool Decoding::isText(size_t row, int64_t token) const {
    return transcripts_.empty() || token < transcripts_[row].firstTimestamp().value_or(INT64_MAX);
}

}  // namespace layerlane
