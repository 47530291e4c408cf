#pragma once

#include <array>
#include <map>
#include <string>

#include "core/checkpoint/tensor_index.h"
#include "core/dispatch/sources/weight_source.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// A checkpoint's tensors under a model's names and in its dtypes, read in place.
class CheckpointWeights final : public WeightSource {
public:
    /// Refuses a checkpoint that lacks a tensor or has it in another shape, and warns of unused ones. Names
    /// match with or without `basePrefix`, and any member of a tied group fills the others. `source` names
    /// the checkpoint in messages.
    CheckpointWeights(const Outline& outline, const TensorIndex& index, const std::string& source,
                      const std::string& basePrefix = "");

    bool contains(const std::string& name) const override { return tensors_.contains(name); }
    at::Tensor read(const std::string& name) const override;
    int64_t bytesOnDisk(const std::string& name) const override { return tensors_.at(name).location.bytes; }
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const override {
        return contains(name) ? std::make_shared<const TensorLocation>(tensors_.at(name).location) : nullptr;
    }

private:
    struct Binding {
        TensorLocation location;
        at::ScalarType dtype;
    };

    std::map<std::string, Binding> tensors_;
};

/// Whether it names one of the constants that older versions of transformers saved.
bool isStaleBuffer(const std::string& name);

/// The entry for the run-time name `name`, stored with or without `basePrefix`; or the index's end.
TensorIndex::const_iterator findStored(const TensorIndex& index, const std::string& name,
                                       const std::string& basePrefix);

/// Whether the checkpoint has any of the model's tensors.
bool holdsAnyOf(const TensorIndex& index, const Outline& outline, const std::string& basePrefix);

/// Where a trainer saved the model as one of its attributes, takes that attribute's name off the tensors'.
TensorIndex withoutHolder(TensorIndex index, const Outline& outline, const std::string& basePrefix);

/// What quantisers save beside a weight, and computing here does not need.
inline constexpr std::array quantisersNotes{"weight_format", "activation_scale", "input_scale"};

}  // namespace layerlane
