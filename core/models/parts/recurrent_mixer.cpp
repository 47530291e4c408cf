#include "core/models/parts/recurrent_mixer.h"

#include <ATen/ATen.h>

#include "core/kernels/single_steps.h"
#include "core/models/parts/recurrent_state.h"

namespace layerlane {

void RecurrentMixer::addDecayWeights(bool hasGgufLayout) {
    stepBias_ = &addWeight("dt_bias", {heads_.heads}, at::kFloat);
    rates_ = &addWeight("A_log", {heads_.heads}, at::kFloat);
    ratesAreLogarithms_ = !hasGgufLayout;
}

at::Tensor RecurrentMixer::stepSizes(const at::Tensor& projected) const {
    return tokenwise(projected.contiguous().to(at::kFloat) + stepBias_->get(),
                     [](const at::Tensor& steps) { return at::softplus(steps); });
}

at::Tensor RecurrentMixer::logDecays(const at::Tensor& steps) const {
    return (steps * (ratesAreLogarithms_ ? rates_->get().exp().neg_() : rates_->get())).unsqueeze(3);
}

at::Tensor RecurrentMixer::recur(const LinearAttention& attention, const Arguments& arguments) const {
    const at::Tensor& values = attention.values;
    at::Tensor output = at::empty(values.sizes(), values.options());
    RecurrentState::advance(*this, arguments,
                            {values.size(0), heads_.heads, heads_.keySize, heads_.valueSize},
                            values.options().dtype(at::kFloat),
                            [attention, output](const at::Tensor& state, int64_t first, int64_t count) {
                                attention.part(first, count).advance(state, output.narrow(1, first, count));
                            });
    return output;
}

ModuleDemands RecurrentMixer::recurrentDemands(int64_t hidden) const {
    const int64_t numbers = heads_.keySize * heads_.valueWidth();
    return {.inputBytes = bytes(hidden),
            .outputBytes = bytes(hidden),
            .operators = 20,
            .stateBytes = RecurrentState::keptBytes(4 * numbers),
            .operationsPerToken = 7 * numbers,
            .rewindBytes = 4 * numbers,
            .launches = 10};
}

}  // namespace layerlane
