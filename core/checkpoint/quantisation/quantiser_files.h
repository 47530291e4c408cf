#pragma once

#include <functional>
#include <string>

#include "core/base/json.h"

// Finding out which quantiser made a model. Any JSON will do here, because any model can be inspected.
namespace layerlane {

/// Where NVIDIA's ModelOpt says how it quantised a model, often without a word in config.json.
constexpr const char* modelOptFile = "hf_quant_config.json";

/// Completes the quantization_config in `config` from the files that ModelOpt, AutoGPTQ and AutoAWQ write
/// beside it. What the config says already is kept. `read` returns null for a file that is not there.
void addQuantiserFiles(Json& config, const std::function<Json(const std::string& name)>& read);

bool isModelOpt(const Json& quantizationConfig);

/// The method that a quantization_config states or implies, such as "gptq" or "ModelOpt FP8", or else "an
/// unnamed method".
std::string quantisationMethodOf(const Json& quantizationConfig);

}  // namespace layerlane
