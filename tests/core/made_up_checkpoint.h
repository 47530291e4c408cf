#pragma once

#include <functional>
#include <numeric>

#include "core/base/strings.h"
#include "core/checkpoint/formats/checkpoint.h"
#include "tests/support/memory_files.h"

namespace layerlane::test {

/// The shapes of some tensors, by name.
using Shapes = std::map<std::string, std::vector<int64_t>>;

inline Shapes operator+(Shapes first, Shapes second) {
    first.merge(second);
    return first;
}

/// The tensors of so many blocks, each below `list` and its number.
inline Shapes blocksOf(const std::string& list, int count, const std::function<Shapes(int)>& block) {
    Shapes all;
    for (int index = 0; index < count; ++index) {
        for (const auto& [name, shape] : block(index)) all[concat(list, ".", index, ".", name)] = shape;
    }
    return all;
}

/// The header of a checkpoint in bfloat16, with no values behind it. Each name gets ".weight".
inline Checkpoint madeUpCheckpoint(const Shapes& shapes) {
    const auto file = std::make_shared<const MemoryFile>("made up", "");
    Checkpoint checkpoint;
    int64_t offset = 0;
    for (const auto& [name, shape] : shapes) {
        const int64_t bytes = std::accumulate(shape.begin(), shape.end(), int64_t{2}, std::multiplies());
        checkpoint.tensors[name + ".weight"] = {DType::named("bfloat16").value_or(DType()), shape, file,
                                                offset, bytes};
        offset += bytes;
    }
    return checkpoint;
}

/// The same for a GGUF, whose matrices have the size of Q4_K. `keys` leave out the architecture's name.
inline Checkpoint madeUpGguf(const std::string& architecture, const Json& keys, const Shapes& shapes) {
    Checkpoint checkpoint = madeUpCheckpoint(shapes);
    checkpoint.format = Checkpoint::Format::Gguf;
    for (auto& [name, tensor] : checkpoint.tensors) {
        if (tensor.shape.size() < 2) continue;
        tensor.dtype = {"Q4_K"};
        tensor.bytes = tensor.bytes / 2 * 144 / 256;
    }
    checkpoint.metadata.values["general.architecture"] = architecture;
    for (const auto& key : keys.items())
        checkpoint.metadata.values[concat(architecture, ".", key.key())] = key.value();
    checkpoint.config = checkpoint.metadata.config();
    return checkpoint;
}

}  // namespace layerlane::test
