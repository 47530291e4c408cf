#pragma once

#include <span>

#include "core/engine/session/session.h"

namespace layerlane {

/// Gets the logits that guesses are chosen from: those of the model's draft, or of the model itself with its
/// stand-ins. A draft is told of the text only when it is next asked.
class DraftReader {
public:
    /// `session` is the model's own, and must outlive this.
    explicit DraftReader(Session& session) : session_(session) {}

    /// Whether the draft is a head, which must be given the model's hidden states.
    bool wantsHidden() const;
    /// Takes those of the tokens from `position` on, as [1, tokens, width]. `text` has at least those tokens.
    void noteHidden(int64_t position, const at::Tensor& hidden, std::span<const int64_t> text);

    /// The logits, as [vocabulary], for the token after `text`. Undefined if the draft can go no further.
    at::Tensor begin(DraftSource source, std::span<const int64_t> text);
    /// The same after one more token, which is a guess.
    at::Tensor next(int64_t token);

private:
    /// Brings the draft's session up to the end of `text`.
    at::Tensor catchUp(std::span<const int64_t> text);
    Session::Input inputOf(std::span<const int64_t> tokens, const at::Tensor& earlierHidden);

    Session& session_;
    /// The session that next() goes on with, and how many more tokens it has room for.
    Session* reader_ = nullptr;
    int64_t room_ = 0;
    /// The model's hidden states that a head has not read yet, and the position of the first.
    at::Tensor unread_;
    int64_t firstUnread_ = 0;
    /// The head's own for its latest token, which it goes on from.
    at::Tensor headsHidden_;
};

}  // namespace layerlane
