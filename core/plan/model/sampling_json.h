#pragma once

#include <array>
#include <string_view>

#include "core/plan/model/workload.h"

// The one form that sampling settings have in a workload, a conversation and the protocol.
namespace layerlane {

inline constexpr std::array<std::string_view, 5> samplingJsonKeys{"temperature", "top_k", "top_p", "seed",
                                                                  "min_p"};

Json samplingToJson(const Sampling& sampling);
/// What is left out has its default. Throws InputError, naming the key, for a value out of range.
Sampling readSampling(const JsonView& view);

}  // namespace layerlane
