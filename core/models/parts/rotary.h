#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/kernels/rotation.h"
#include "core/models/parts/composite.h"
#include "core/models/parts/rope_config.h"

namespace layerlane {

/// From positions [batch or 1, tokens] and the sequence's length so far, to what keyword::rotation holds.
class RotaryEmbedding final : public Composite {
public:
    /// With `pairsNeighbours`, elements turn with the next one rather than with the other half's.
    RotaryEmbedding(Origin origin, std::vector<RopeConfig> ropes, bool pairsNeighbours = false);

protected:
    Value forward(Arguments& arguments) override;

private:
    std::vector<RopeConfig> ropes_;
    bool pairsNeighbours_;
    std::vector<Weight*> frequencies_;
};

/// How one attention uses a RotaryEmbedding's output.
struct Rotation {
    size_t rope = 0;
    bool pairsNeighbours = false;
    /// Whether its tables are known to be as wide as a head, so that the CPU may turn that in one pass.
    bool turnsWholeHeads = false;

    /// Turns [batch, tokens, heads, size], or as much of each head as the tables cover.
    at::Tensor turn(const at::Tensor& heads, const Value& tables) const {
        return callFor(heads, tables).result();
    }
    RotationCall callFor(const at::Tensor& heads, const Value& tables) const;
};

}  // namespace layerlane
