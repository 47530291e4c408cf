#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/base/dtype.h"
#include "core/base/json_view.h"
#include "core/models/model.h"

namespace layerlane {

/// Builds one family's module tree from its config.
using FamilyBuilder = std::unique_ptr<Model>(const JsonView& config, const ModelOptions& options);

struct Family {
    enum class Fusing : uint8_t { Supported, JoinedAlready, NotYet };
    /// Which of its layers may have a sliding window: none, all together, or each as layer_types says.
    enum class Windows : uint8_t { None, AllLayers, ByLayer };

    FamilyBuilder* build = nullptr;
    Fusing fusing = Fusing::Supported;
    Windows windows = Windows::None;
};

/// The built-in families, by the config's model_type.
const std::map<std::string, Family>& families();

/// Builds the architecture that the config names, with no values in its weights. Throws NotBuiltIn if the
/// architecture, its head or one of its settings is not supported.
std::unique_ptr<Model> buildModel(const JsonView& config, const ModelOptions& options);

/// The config's "dtype" or "torch_dtype", if that is a type that models compute in.
std::optional<DType> configuredDType(const JsonView& config);

// These are in the folder families.
FamilyBuilder buildBert;
FamilyBuilder buildDistilBert;
FamilyBuilder buildGemma2;
FamilyBuilder buildGemma3;
FamilyBuilder buildGpt2;
FamilyBuilder buildGptNeoX;
FamilyBuilder buildGptJ;
FamilyBuilder buildLlama;
FamilyBuilder buildMistral;
FamilyBuilder buildMixtral;
FamilyBuilder buildOpt;
FamilyBuilder buildPhi3;
FamilyBuilder buildQwen2;
FamilyBuilder buildQwen3;
FamilyBuilder buildQwen3Moe;
FamilyBuilder buildRoberta;
FamilyBuilder buildT5;
FamilyBuilder buildVit;
FamilyBuilder buildWhisper;

}  // namespace layerlane
