#pragma once

#include <memory>
#include <optional>

#include "core/base/dtype.h"
#include "core/base/json_view.h"
#include "core/models/decoder.h"

namespace layerlane {

struct ModelOptions {
    at::ScalarType dtype = at::kFloat;
    /// False keeps the head apart from the embedding whatever the config says.
    bool allowTies = true;
    /// The checkpoint's tensors, if they are known, which show what is quantised.
    std::shared_ptr<const TensorIndex> stored;
};

/// Builds the architecture that the config names, empty. Throws NotBuiltIn for one that is not.
std::unique_ptr<CausalLm> buildModel(const JsonView& config, const ModelOptions& options);

/// The config's dtype, in either spelling, if models compute in it.
std::optional<DType> configuredDType(const JsonView& config);

// One for each file of families.
std::unique_ptr<CausalLm> buildGpt2(const JsonView& config, const ModelOptions& options);
std::unique_ptr<CausalLm> buildLlama(const JsonView& config, const ModelOptions& options);
std::unique_ptr<CausalLm> buildMistral(const JsonView& config, const ModelOptions& options);
std::unique_ptr<CausalLm> buildQwen2(const JsonView& config, const ModelOptions& options);
std::unique_ptr<CausalLm> buildQwen3(const JsonView& config, const ModelOptions& options);

}  // namespace layerlane
