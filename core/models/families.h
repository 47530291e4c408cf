#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/base/dtype.h"
#include "core/base/json_view.h"
#include "core/models/model.h"

namespace layerlane {

using FamilyBuilder = std::unique_ptr<Model>(const JsonView& config, const ModelOptions& options);

struct Family {
    enum class Fusing : uint8_t { Supported, JoinedAlready, NotYet };
    /// Which of its layers may have a sliding window: none, all together, or each as layer_types says.
    enum class Windows : uint8_t { None, AllLayers, ByLayer };

    FamilyBuilder* build = nullptr;
    Fusing fusing = Fusing::Supported;
    Windows windows = Windows::None;
};

/// By model_type.
const std::map<std::string, Family>& families();

/// Builds the architecture that the config names, empty. Throws NotBuiltIn for one that is not, and for a
/// head or a setting that is not.
std::unique_ptr<Model> buildModel(const JsonView& config, const ModelOptions& options);

/// The config's dtype, in either spelling, if models compute in it.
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
