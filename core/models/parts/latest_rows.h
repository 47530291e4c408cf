#pragma once

#include <functional>

#include "core/models/parts/recurrent_state.h"

namespace layerlane {

/// Gives `fresh`, which is [batch, tokens, width], after the `count` rows that came before it, or after zeros
/// at a sequence's start. Those are the RecurrentState of `owner`.
///
/// If some rows are not to count, `keptAfter` says which do once so many of the call's tokens have been read:
/// `count` for each sequence, as indices into the result with its first two dimensions joined.
at::Tensor afterLatestRows(const Module& owner, const Arguments& arguments, const at::Tensor& fresh,
                           int64_t count, const std::function<at::Tensor(int64_t tokens)>& keptAfter = {});

}  // namespace layerlane
