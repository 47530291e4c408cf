#include "core/models/parts/activation.h"

#include <ATen/ATen.h>

#include <map>

#include "core/base/strings.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/single_steps.h"

namespace layerlane {

Activation Activation::read(const JsonView& setting, const std::string& fallback) {
    const auto silu = [](const at::Tensor& x) { return at::silu(x); };
    const auto tanhGelu = [](const at::Tensor& x) { return at::gelu(x, "tanh"); };
    const std::map<std::string, Activation> known = {
        {"gelu", {"GELUActivation", [](const at::Tensor& x) { return at::gelu(x); }}},
        {"gelu_fast", {"FastGELUActivation", tanhGelu}},
        {"gelu_new", {"NewGELUActivation", tanhGelu}},
        {"gelu_pytorch_tanh", {"GELUTanh", tanhGelu}},
        {"quick_gelu",
         {"QuickGELUActivation", [](const at::Tensor& x) { return x * (x * 1.702).sigmoid_(); }, 2}},
        {"relu", {"ReLU", [](const at::Tensor& x) { return at::relu(x); }}},
        {"relu2", {"ReLUSquaredActivation", [](const at::Tensor& x) { return at::relu(x).square_(); }}},
        {"sigmoid", {"Sigmoid", [](const at::Tensor& x) { return at::sigmoid(x); }}},
        {"silu", {"SiLUActivation", silu}},
        {"swish", {"SiLU", silu}},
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
    // This spares a prompt from waiting, in every layer, for a thread whose core another program has.
    if (!SingleSteps::isOn() && input.is_contiguous() && splitsBetweenVectors(input.numel()))
        return body(input);
    return tokenwise(input, body);
}

std::unique_ptr<Module> Activation::makeModule(int64_t bytes) const {
    return std::make_unique<Function>(className, *this,
                                      ModuleDemands{.inputBytes = bytes,
                                                    .outputBytes = bytes,
                                                    .cpuWorkingBytes = copies * bytes,
                                                    .gpuWorkingBytes = copies * bytes});
}

}  // namespace layerlane
