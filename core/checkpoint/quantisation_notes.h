#pragma once

#include <string>

#include "core/base/json.h"

namespace layerlane {

/// Where NVIDIA's ModelOpt says how it quantised a model, often without a word in config.json.
constexpr const char* modelOptNotesFile = "hf_quant_config.json";

/// Gives `config` a quantization_config that says what ModelOpt's file does, keeping whatever it has there.
void addModelOptNotes(Json& config, const Json& notes);

bool isModelOpt(const Json& quantizationConfig);

/// The method that a quantization_config states or implies, such as "gptq" or "ModelOpt FP8". Any JSON will
/// do, and gives "an unnamed method".
std::string quantisationMethodOf(const Json& quantizationConfig);

}  // namespace layerlane
