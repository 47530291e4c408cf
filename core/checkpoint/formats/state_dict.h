#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "core/checkpoint/formats/pickle.h"

namespace layerlane {

/// A run of bytes outside the pickle, which any number of tensors may view.
struct PickledStorage {
    std::string key;
    DType dtype;
    int64_t elements = 0;
};

struct PickledTensor {
    std::string name;
    PickledStorage storage;
    DType dtype;
    // In elements of that type.
    int64_t offset = 0;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
};

struct StateDict {
    std::vector<PickledTensor> tensors;
    /// The name of the first tensor that cannot be read, such as a sparse one; empty if all can.
    std::string leftOut;
};

/// The model's tensors in what torch.save() was given: a state dict, a training checkpoint that holds one, or
/// a whole module. `file` names it in errors.
StateDict findStateDict(const Pickle& pickle, const InputFile& file);

/// Every storage that the pickle names, the model's or not.
std::vector<PickledStorage> findStorages(const Pickle& pickle, const InputFile& file);

/// "torch.FloatStorage" for float32. Nothing for the newer types, which have no class of their own.
std::optional<std::string> storageClassOf(const DType& dtype);

}  // namespace layerlane
