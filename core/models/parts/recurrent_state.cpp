#include "core/models/parts/recurrent_state.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/models/parts/composite.h"

namespace layerlane {

void RecurrentState::advance(const Module& owner, const Arguments& arguments, c10::IntArrayRef shape,
                             const at::TensorOptions& options, const Advance& work) {
    LayerStates* states = statesOf(arguments);
    if (states == nullptr) return work(at::zeros(shape, options), 0, arguments.tensor(0).size(1));
    auto& state = states->of<RecurrentState>(owner, 0, shape, options);
    if (states->isGuessing()) state.copyBeforeGuesses(states->pass().past, options.device());
    if (const TokenTree* tree = states->tree()) return state.check(*tree, work);
    state.startFrom(states->pass().past, options.device());
    state.follow(states->pass(), states->mark(), work);
}

void RecurrentState::startFrom(int64_t past, c10::Device device) {
    if (!canRewindTo(past)) throw Error(concat("A recurrent layer cannot go back to ", past, " tokens."));
    move(present_, device);
    move(copy_, device);
    move(beforeGuesses_, device);
    if (past == 0) {
        present_.zero_();
    } else if (past != presentTokens_) {
        present_.copy_(copy_);
    }
    presentTokens_ = unusable;
    if (copiedTokens_ > past) copiedTokens_ = unusable;
}

void RecurrentState::follow(const Pass& pass, int64_t mark, const Advance& work) {
    int64_t done = 0;
    if (mark > 0 && mark >= pass.past && mark < pass.end()) {
        done = mark - pass.past;
        if (done > 0) work(present_, 0, done);
        copiedTokens_ = unusable;
        copy_.copy_(present_);
        copiedTokens_ = mark;
    }
    work(present_, done, pass.tokens - done);
    presentTokens_ = pass.end();
}

void RecurrentState::copyBeforeGuesses(int64_t past, c10::Device device) {
    if (tokensBeforeGuesses_ != unusable) return;
    startFrom(past, device);
    if (!beforeGuesses_.defined()) beforeGuesses_ = allocate(present_.sizes(), present_.options());
    beforeGuesses_.copy_(present_);
    presentTokens_ = tokensBeforeGuesses_ = past;
}

void RecurrentState::check(const TokenTree& tree, const Advance& work) {
    checked_ = work;
    for (int node = 0; node < tree.size(); ++node) goAlong(tree.pathTo(node));
}

void RecurrentState::goAlong(const std::vector<int>& path) {
    const bool leadsThere = presentTokens_ == tokensBeforeGuesses_ + std::ssize(path_) &&
                            std::ranges::mismatch(path_, path).in1 == path_.end();
    presentTokens_ = unusable;
    if (!leadsThere) {
        present_.copy_(beforeGuesses_);
        path_.clear();
    }
    while (path_.size() < path.size()) checked_(present_, path_.emplace_back(path[path_.size()]), 1);
    presentTokens_ = tokensBeforeGuesses_ + std::ssize(path);
}

void RecurrentState::keepGuesses(const std::vector<int>& path) {
    if (tokensBeforeGuesses_ == unusable) return;
    goAlong(path);
    tokensBeforeGuesses_ = unusable;
    checked_ = nullptr;
    path_.clear();
}

at::Tensor withPaddingZeroed(const at::Tensor& hidden, const Arguments& arguments) {
    const Value& mask = arguments.keywords[keyword::attentionMask];
    if (mask.isNothing()) return hidden;
    const at::Tensor own = moveTensor(mask.tensor().slice(1, -hidden.size(1)), hidden.device());
    return hidden.masked_fill(own.eq(0).unsqueeze(2), 0);
}

}  // namespace layerlane
