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
    /// Which of its layers may have a sliding window: none, all together, or each as layer_types says. With
    /// OwnConfigs, the family also reads per_layer_config, and decides which layers share a cache.
    enum class Windows : uint8_t { None, AllLayers, ByLayer, OwnConfigs };

    FamilyBuilder* build = nullptr;
    Fusing fusing = Fusing::Supported;
    Windows windows = Windows::None;
};

/// The built-in families, by the config's model_type.
const std::map<std::string, Family>& families();

/// The family that built a model's layers. For a vision-language model, that is its text family.
const Family& familyOf(const ModelTraits& model);

/// Builds the architecture that the config names, with no values in its weights. Throws NotBuiltIn if the
/// architecture, its head or one of its settings is not supported.
std::unique_ptr<Model> buildModel(const JsonView& config, const ModelOptions& options);

/// The config's "dtype" or "torch_dtype", if that is a type that models compute in. If it has neither, that
/// of its text config.
std::optional<DType> configuredDType(const JsonView& config);

// These are in the folder families.
FamilyBuilder buildBert;
FamilyBuilder buildDeepseekV32;
FamilyBuilder buildDeepseekV3;
FamilyBuilder buildDeepseekV4;
FamilyBuilder buildDistilBert;
FamilyBuilder buildGemma2;
FamilyBuilder buildGemma3;
FamilyBuilder buildGemma4;
FamilyBuilder buildGlm4Moe;
FamilyBuilder buildGlm4MoeLite;
FamilyBuilder buildGlm5Next;
FamilyBuilder buildGlmMoeDsa;
FamilyBuilder buildGpt2;
FamilyBuilder buildGptJ;
FamilyBuilder buildGptNeoX;
FamilyBuilder buildGptOss;
FamilyBuilder buildLlama4;
FamilyBuilder buildLlama;
FamilyBuilder buildMiniMaxM2;
FamilyBuilder buildMinistral3;
FamilyBuilder buildMistral;
FamilyBuilder buildMixtral;
FamilyBuilder buildNemotronH;
FamilyBuilder buildOpt;
FamilyBuilder buildPhi3;
FamilyBuilder buildQwen2;
FamilyBuilder buildQwen35;
FamilyBuilder buildQwen35Moe;
FamilyBuilder buildQwen3;
FamilyBuilder buildQwen3Moe;
FamilyBuilder buildQwen3Next;
FamilyBuilder buildQwen3VlMoeText;
FamilyBuilder buildQwen3VlText;
FamilyBuilder buildQwen4Exp;
FamilyBuilder buildRoberta;
FamilyBuilder buildSmolLm3;
FamilyBuilder buildT5;
FamilyBuilder buildVit;
FamilyBuilder buildWhisper;

}  // namespace layerlane
