#include "core/models/parts/recurrent_state.h"

#include <ATen/ATen.h>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/models/parts/composite.h"

namespace layerlane {

void RecurrentState::advance(const Module& owner, const Arguments& arguments, c10::IntArrayRef shape,
                             const at::TensorOptions& options, Advance work) {
    LayerStates* states = statesOf(arguments);
    if (states == nullptr) return work(at::zeros(shape, options), 0, arguments.tensor(0).size(1));
    auto& state = states->of<RecurrentState>(owner, 0, shape, options);
    state.startFrom(states->pass().past, options.device());
    state.follow(states->pass(), states->mark(), work);
}

void RecurrentState::startFrom(int64_t past, c10::Device device) {
    if (!canRewindTo(past)) throw Error(concat("A recurrent layer cannot go back to ", past, " tokens."));
    move(present_, device);
    move(copy_, device);
    if (past == 0) {
        present_.zero_();
    } else if (past != presentTokens_) {
        present_.copy_(copy_);
    }
    presentTokens_ = unusable;
    if (copiedTokens_ > past) copiedTokens_ = unusable;
}

void RecurrentState::follow(const Pass& pass, int64_t mark, Advance work) {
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

at::Tensor withPaddingZeroed(const at::Tensor& hidden, const Arguments& arguments) {
    const Value& mask = arguments.keywords[keyword::attentionMask];
    if (mask.isNothing()) return hidden;
    const at::Tensor own = moveTensor(mask.tensor().slice(1, -hidden.size(1)), hidden.device());
    return hidden.masked_fill(own.eq(0).unsqueeze(2), 0);
}

}  // namespace layerlane
