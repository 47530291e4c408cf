#pragma once

#include <map>
#include <string>

#include "core/checkpoint/stored_names.h"
#include "core/dispatch/sources/weight_source.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// A checkpoint as a model's WeightSource. It takes the model's names for tensors, reads them from the
/// checkpoint's files on demand, and converts them to the model's dtypes.
class CheckpointWeights final : public WeightSource {
public:
    /// Matches each tensor of `outline` with one in `index`, without reading any. A name matches with or
    /// without `basePrefix`, and one stored tensor serves its whole tied group. Throws InputError if a tensor
    /// is missing or has the wrong shape or type, and warns of unused ones. `source` names the checkpoint in
    /// those messages.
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

/// Whether `name` is one of the constants that older versions of transformers saved, such as position_ids.
bool isStaleBuffer(const std::string& name);

/// Whether `index` has at least one of the tensors of `outline`.
bool holdsAnyOf(const TensorIndex& index, const Outline& outline, const std::string& basePrefix);

/// A trainer such as Lightning saves the model as one of its attributes, so the tensors' names start with
/// that attribute's. Returns `index` without that prefix, or unchanged if it has none.
TensorIndex withoutHolder(TensorIndex index, const Outline& outline, const std::string& basePrefix);

}  // namespace layerlane
