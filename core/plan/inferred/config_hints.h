#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/plan/inferred/layer_hints.h"

namespace layerlane {

/// What the config of any architecture tells, going by the keys that most have in common. Whatever is absent
/// or makes no sense is empty or 0.
struct ConfigHints {
    explicit ConfigHints(const Json& config);

    std::string modelType;
    std::string className;
    std::string dtype;
    std::string quantisation;
    int64_t vocabulary = 0;
    int64_t positions = 0;
    int64_t hidden = 0;
    int64_t layers = 0;
    /// How many experts each mixture has, and how many of them a token is sent to.
    int64_t experts = 0;
    int64_t chosenExperts = 0;
    /// Whether its class is one that generates text.
    bool generates = false;

    /// For each layer; empty unless all are known.
    std::vector<LayerHints> states;
    /// Whether it has a window that is not counted, since it is not known which layers have it.
    bool hasUnplacedWindow = false;

    bool isRecurrent() const;
};

}  // namespace layerlane
