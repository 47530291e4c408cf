#include "core/models/parts/activation.h"

#include <ATen/ATen.h>

#include <map>

#include "core/base/strings.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/cuda/gated_product.h"
#include "core/kernels/single_steps.h"

namespace layerlane {

Activation Activation::ofCurve(std::string className, gpu::Curve curve, double steepness) {
    const gpu::Gating gating{curve, static_cast<float>(steepness)};
    return {std::move(className), [gating](const at::Tensor& x) { return gpu::curveOf(x, gating); }, gating};
}

Activation Activation::read(const JsonView& setting, const std::string& fallback) {
    using enum gpu::Curve;
    const std::map<std::string, Activation> known = {
        {"gelu", ofCurve("GELUActivation", ErfGelu)},
        {"gelu_fast", ofCurve("FastGELUActivation", TanhGelu)},
        {"gelu_new", ofCurve("NewGELUActivation", TanhGelu)},
        {"gelu_pytorch_tanh", ofCurve("GELUTanh", TanhGelu)},
        {"quick_gelu", ofCurve("QuickGELUActivation", SteepSigmoid, 1.702)},
        {"relu", {"ReLU", [](const at::Tensor& x) { return at::relu(x); }}},
        {"relu2", ofCurve("ReLUSquaredActivation", SquaredRelu)},
        {"sigmoid", {"Sigmoid", [](const at::Tensor& x) { return at::sigmoid(x); }}},
        {"silu", ofCurve("SiLUActivation", Silu)},
        {"swish", ofCurve("SiLU", Silu)},
        {"tanh", {"Tanh", [](const at::Tensor& x) { return at::tanh(x); }}},
    };
    const auto found = known.find(setting.textOr(fallback));
    if (found != known.end()) return found->second;
    std::vector<std::string> names;
    names.reserve(known.size());
    for (const auto& [name, activation] : known) names.push_back(name);
    setting.expectBuiltIn(join(names, ", "));
}

Activation Activation::named(const std::string& name) {
    const Json unset;
    return read(JsonView(unset, name), name);
}

at::Tensor Activation::operator()(const at::Tensor& input) const {
    // LibTorch's own might round differently from the kernels that this is a part of.
    if (curve.curve != gpu::Curve::None && gpu::suitsKernels(input))
        return gpu::compute(gpu::GatingCall{curve, input});
    // This spares a prompt from waiting, in every layer, for a thread whose core another program has.
    if (!SingleSteps::isOn() && input.is_contiguous() && splitsBetweenVectors(input.numel()))
        return body(input);
    return tokenwise(input, body);
}

std::unique_ptr<Module> Activation::makeModule(int64_t bytes) const {
    return std::make_unique<Function>(
        className, *this,
        ModuleDemands{
            .inputBytes = bytes, .outputBytes = bytes, .cpuWorkingBytes = bytes, .gpuWorkingBytes = bytes});
}

}  // namespace layerlane
