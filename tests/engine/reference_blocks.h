#pragma once

#include <vector>

#include "core/checkpoint/formats/checkpoint.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/kernels/weight_rows.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// A matrix in one of GGUF's types, and what the gguf package decodes it to
/// (tests/reference/make_gguf_blocks.py).
struct ReferenceBlocks {
    WeightRows rows;
    at::Tensor expected;

    int64_t blockWeights() const { return blockOf(rows.encoding.codec).weights; }

    /// A matrix of any shape, made of these blocks in a random order.
    ReferenceBlocks shuffled(int64_t outputs, int64_t inputs) const {
        const at::Tensor blocks = rows.values.view({-1, blockOf(rows.encoding.codec).bytes});
        const at::Tensor chosen = at::randint(blocks.size(0), {outputs * inputs / blockWeights()}, at::kLong);
        return {{blocks.index_select(0, chosen).view({outputs, -1}), {}, rows.encoding, outputs, inputs},
                expected.view({-1, blockWeights()}).index_select(0, chosen).view({outputs, inputs})};
    }
};

/// One for each type.
inline const std::vector<ReferenceBlocks>& referenceBlocks() {
    static const std::vector<ReferenceBlocks> all = [] {
        const TensorIndex decoded = readCheckpoint(fixture("gguf/blocks_expected.safetensors"));
        std::vector<ReferenceBlocks> found;
        for (const auto& [name, tensor] : readCheckpoint(fixture("gguf/blocks.gguf"))) {
            const WeightRows rows = WeightRows::empty(tensor.shape, at::kFloat, tensor.encoding, at::kCPU);
            tensor.file->read(tensor.offset,
                              {static_cast<std::byte*>(rows.values.data_ptr()), rows.values.nbytes()});
            found.push_back({rows, readTensor(decoded.at(name))});
        }
        return found;
    }();
    return all;
}

}  // namespace layerlane::test
