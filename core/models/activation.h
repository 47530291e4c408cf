#pragma once

#include <string>

#include "core/base/json_view.h"
#include "core/nn/layers.h"

namespace layerlane {

struct Activation {
    std::string className;
    Function::Body body;

    /// By its name in a config.
    static Activation read(const JsonView& setting, const std::string& fallback);
};

}  // namespace layerlane
