#include "core/engine/decode/draft_reader.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/device/devices.h"

namespace layerlane {
namespace {

at::Tensor lastLogits(const at::Tensor& logits) {
    return moveTensor(logits, at::kCPU)[0][-1];
}

}  // namespace

bool DraftReader::wantsHidden() const {
    const Model* draft = session_.model().draft();
    return draft != nullptr && draft->traits().isDraftHead;
}

void DraftReader::noteHidden(int64_t position, const at::Tensor& hidden, std::span<const int64_t> text) {
    if (unread_.defined() && firstUnread_ + unread_.size(1) == position) {
        unread_ = at::cat({unread_, hidden}, 1);
    } else {
        unread_ = hidden.clone();
        firstUnread_ = position;
    }
    // So that they do not pile up in a long prompt, or while the head is not asked.
    if (unread_.size(1) > mostCheckedTokens)
        catchUp(text.first(std::min(text.size(), static_cast<size_t>(firstUnread_ + unread_.size(1)))));
}

Session::Input DraftReader::inputOf(std::span<const int64_t> tokens, const at::Tensor& earlierHidden) {
    Session::Input input{
        .ids = at::tensor(c10::IntArrayRef(tokens.data(), tokens.size()), at::kLong).unsqueeze(0),
        .earlierHidden = earlierHidden};
    if (earlierHidden.defined())
        input.hidden = [this](const at::Tensor& own) { headsHidden_ = own.slice(1, -1).clone(); };
    return input;
}

at::Tensor DraftReader::catchUp(std::span<const int64_t> text) {
    Session& draft = session_.draft();
    // A head reads each token together with the hidden state of the one before it.
    const std::span<const int64_t> own = text.subspan(wantsHidden() ? 1 : 0);
    if (std::ssize(own) >= draft.capacity()) {
        unread_.reset();
        return {};
    }
    std::vector<int64_t> tokens(own.begin(), own.end());
    std::ranges::replace_if(
        tokens, [&](int64_t token) { return token >= draft.model().traits().vocabulary; }, 0);
    const auto between = [&](int64_t first, int64_t end) {
        return std::span(tokens).subspan(static_cast<size_t>(first), static_cast<size_t>(end - first));
    };
    const int64_t end = std::ssize(tokens);
    int64_t read = draft.rewindFor(tokens);
    if (!wantsHidden()) return draft.feed(inputOf(between(read, end), {}));

    if (!unread_.defined() || firstUnread_ >= end || firstUnread_ + unread_.size(1) < end) return {};
    if (read < firstUnread_) {
        // The model has these tokens in its cache, and so their hidden states are gone.
        const at::Tensor blank = at::zeros({1, 1, unread_.size(2)}, unread_.options());
        draft.feed(inputOf(between(read, firstUnread_), blank.expand({1, firstUnread_ - read, -1})));
        read = firstUnread_;
    }
    at::Tensor logits =
        draft.feed(inputOf(between(read, end), unread_.slice(1, read - firstUnread_, end - firstUnread_)));
    unread_ = unread_.slice(1, end - firstUnread_).clone();
    firstUnread_ = end;
    return logits;
}

at::Tensor DraftReader::begin(DraftSource source, std::span<const int64_t> text) {
    if (source == DraftSource::StandIns) {
        reader_ = &session_;
        room_ = session_.roomForGuesses();
        headsHidden_.reset();
        return next(text.back());
    }
    const at::Tensor logits = catchUp(text);
    reader_ = &session_.draft();
    room_ = reader_->roomForGuesses();
    return logits.defined() ? lastLogits(logits) : logits;
}

at::Tensor DraftReader::next(int64_t token) {
    return room_-- > 0 ? lastLogits(reader_->peek(inputOf({&token, 1}, headsHidden_))) : at::Tensor();
}

}  // namespace layerlane
