#include "core/models/families.h"

#include <map>

#include "core/base/strings.h"
#include "core/nn/build_scope.h"

namespace layerlane {

std::unique_ptr<CausalLm> buildModel(const JsonView& config, const ModelOptions& options) {
    static const std::map<std::string, decltype(&buildGpt2)> builders = {
        {"gpt2", &buildGpt2},   {"llama", &buildLlama}, {"mistral", &buildMistral},
        {"qwen2", &buildQwen2}, {"qwen3", &buildQwen3},
    };
    const JsonView type = config["model_type"];
    const auto builder = builders.find(type.textOr(""));
    if (builder == builders.end()) {
        std::vector<std::string> names;
        names.reserve(builders.size());
        for (const auto& [name, build] : builders) names.push_back(name);
        type.expectBuiltIn(join(names, ", "));
    }
    const BuildScope empty = BuildScope::empty();
    return builder->second(config, options);
}

std::optional<DType> configuredDType(const JsonView& config) {
    const std::string name = config[config["dtype"] ? "dtype" : "torch_dtype"].textOr("");
    const auto dtype = DType::named(name.starts_with("torch.") ? name.substr(6) : name);
    return dtype && dtype->isComputeType() ? dtype : std::nullopt;
}

}  // namespace layerlane
