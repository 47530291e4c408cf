#pragma once

#include <string>

#include "core/base/json_view.h"
#include "core/nn/layers.h"

namespace layerlane {

struct Activation {
    std::string className;
    Function::Body body;
    /// How many tensors of its input's size it holds at once.
    int64_t copies = 1;

    /// By its name in a config.
    static Activation read(const JsonView& setting, const std::string& fallback);
    /// For a name that is known.
    static Activation named(const std::string& name);

    at::Tensor operator()(const at::Tensor& input) const;
    /// `bytes` is the size of one token's input.
    std::unique_ptr<Module> makeModule(int64_t bytes) const;
};

}  // namespace layerlane
