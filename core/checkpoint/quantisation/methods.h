#pragma once

#include <string>

#include "core/checkpoint/quantisation/quantisation_config.h"

// A reader for each quantiser's `settings`, which are a config's quantization_config. Each throws as
// QuantisationConfig::read() does.
namespace layerlane {

/// The most inputs or outputs that a config may put in one group.
constexpr int64_t largestScaleGroup = int64_t{1} << 24;

QuantisationConfig readGptq(const JsonView& settings);
QuantisationConfig readAwq(const JsonView& settings);
/// Intel's AutoRound, which packs as GPTQ or AWQ does.
QuantisationConfig readAutoRound(const JsonView& settings);
/// `modelScales` is the type that the model was saved in, which most of its scales then have.
QuantisationConfig readCompressedTensors(const JsonView& settings, ScaleType modelScales);
QuantisationConfig readModelOpt(const JsonView& settings);
/// Adds the layers that ModelOpt gave an algorithm of their own.
void addModelOptLayers(const JsonView& settings, QuantisationConfig& config);

/// Sets the groups of `encoding` from a list of two numbers: a block's outputs and inputs.
void readBlockSize(const JsonView& size, Encoding& encoding);

}  // namespace layerlane
