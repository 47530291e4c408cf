#include "core/models/parts/rotary.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/kernels/single_steps.h"

namespace layerlane {

RotaryEmbedding::RotaryEmbedding(Origin origin, std::vector<RopeConfig> ropes, bool pairsNeighbours)
    : Composite(std::move(origin)), ropes_(std::move(ropes)), pairsNeighbours_(pairsNeighbours) {
    for (const RopeConfig& rope : ropes_) {
        const std::string name = frequencies_.empty() ? "inv_freq" : concat("inv_freq_", frequencies_.size());
        frequencies_.push_back(&addBuffer(name, rope.frequencies(0), Weight::Kind::TransientBuffer));
    }
}

Value RotaryEmbedding::forward(Arguments& arguments) {
    const at::Tensor& positions = arguments.tensor(0);
    const auto length = arguments.positional.at(1).as<int64_t>();
    Value::Tuple tables;
    for (size_t index = 0; index < ropes_.size(); ++index) {
        const RopeConfig& rope = ropes_[index];
        const at::Tensor half =
            positions.to(at::kFloat).unsqueeze(-1) *
            (rope.isStretched(length) ? moveTensor(rope.frequencies(length), positions.device())
                                      : frequencies_[index]->get());
        const at::Tensor angles =
            (pairsNeighbours_ ? at::stack({half, half}, -1).flatten(-2) : at::cat({half, half}, -1))
                .unsqueeze(2);
        for (const at::Tensor& table : {tokenwise(angles, &at::cos), tokenwise(angles, &at::sin)})
            tables.items.emplace_back((rope.amplitude == 1 ? table : table.mul_(rope.amplitude)).to(dtype()));
    }
    return tables;
}

RotationCall Rotation::callFor(const at::Tensor& heads, const Value& tables) const {
    const std::vector<Value>& pairs = tables.items();
    return {heads, pairs.at(2 * rope).tensor(), pairs.at(2 * rope + 1).tensor(), pairsNeighbours};
}

}  // namespace layerlane
