#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/json.h"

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
    /// Whether its class is one that generates text.
    bool generates = false;

    struct Attention {
        /// Elements for each token.
        int64_t queries = 0;
        int64_t keysAndValues = 0;
    };
    /// For each layer; empty if the config does not say.
    std::vector<Attention> attention;
};

}  // namespace layerlane
