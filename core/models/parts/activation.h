#pragma once

#include <string>

#include "core/base/json_view.h"
#include "core/kernels/cuda/source/arguments.h"
#include "core/nn/layers.h"

namespace layerlane {

struct Activation {
    std::string className;
    Function::Body body;
    /// Curve::None unless our GPU kernels have it.
    gpu::Gating curve;

    static Activation ofCurve(std::string className, gpu::Curve curve, double steepness = 1);
    /// By its name in a config.
    static Activation read(const JsonView& setting, const std::string& fallback);
    /// For a name that is known.
    static Activation named(const std::string& name);

    at::Tensor operator()(const at::Tensor& input) const;
    /// `bytes` is the size of one token's input.
    std::unique_ptr<Module> makeModule(int64_t bytes) const;
};

}  // namespace layerlane
