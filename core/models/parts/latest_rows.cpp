#include "core/models/parts/latest_rows.h"

#include <ATen/ATen.h>

namespace layerlane {

at::Tensor afterLatestRows(const Module& owner, const Arguments& arguments, const at::Tensor& fresh,
                           int64_t count, const std::function<at::Tensor(int64_t tokens)>& keptAfter) {
    if (count == 0) return fresh.contiguous();
    at::Tensor joined = at::empty({fresh.size(0), count + fresh.size(1), fresh.size(2)}, fresh.options());
    joined.slice(1, count).copy_(fresh);
    RecurrentState::advance(
        owner, arguments, {fresh.size(0), 1, count, fresh.size(2)}, fresh.options(),
        [&](const at::Tensor& state, int64_t first, int64_t tokens) {
            const at::Tensor kept = state.squeeze(1);
            if (first == 0) joined.narrow(1, 0, count).copy_(kept);
            kept.copy_(
                keptAfter ? joined.flatten(0, 1).index_select(0, keptAfter(first + tokens)).view(kept.sizes())
                          : joined.narrow(1, first + tokens, count));
        });
    return joined;
}

}  // namespace layerlane
