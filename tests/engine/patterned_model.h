#pragma once

#include <c10/util/accumulate.h>

#include <cmath>

#include "core/dispatch/sources/tensor_files.h"
#include "tests/engine/support.h"

// Models whose weights follow from their names, exactly as in tests/reference/make_config_keys.py.
namespace layerlane::test {

inline const std::vector<int64_t> patternedTokens{7, 19, 3, 41, 28, 11, 50, 33, 9, 22, 15};

/// Numbers from -0.5 to 0.5.
inline at::Tensor patternFor(const std::string& name, c10::IntArrayRef shape) {
    // The name's CRC-32.
    uint32_t sum = ~0U;
    for (const char letter : name) {
        sum ^= static_cast<unsigned char>(letter);
        for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1U) ^ (sum % 2 != 0 ? 0xEDB88320U : 0);
    }
    const int64_t start = ~sum % 10007;
    const at::Tensor index = at::arange(c10::multiply_integers(shape), at::kLong) + start;
    return ((index * index * 31 + index * 17).remainder(10007) / 10007 - 0.5).view(shape);
}

/// Throws NotBuiltIn if the config is refused.
inline ModelReference writePatternedModel(const Json& config, const std::filesystem::path& folder) {
    const Outline outline = outlineFor(config, "float32");
    std::vector<std::pair<std::string, at::Tensor>> tensors;
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            // transformers ties T5's head unless the checkpoint has one.
            if (tensor.name != tensor.storage || (config["model_type"] == "t5" && module.path == "lm_head"))
                continue;
            const bool isScale = tensor.shape.size() == 1 && tensor.name.ends_with("weight");
            const at::Tensor values = tensor.dtype == "int64"
                                          ? madeUpIntegers(tensor)
                                          : patternFor(tensor.name, tensor.shape) + (isScale ? 1 : 0);
            if (values.defined()) tensors.emplace_back(tensor.name, values);
        }
    }
    saveTensors(folder / "model.safetensors", tensors);
    writeTextFile(folder / "config.json", dumpJson(config));
    return {ModelReference::Kind::Path, utf8(folder), "float32"};
}

/// For one pass, and one more step if the model generates.
inline RunInputs patternedInputs(const OpenModel& model) {
    const ModelTraits& traits = model.module().traits();
    RunInputs inputs;
    if (!readsPictures(traits.task)) inputs.ids = at::tensor(patternedTokens, at::kLong).unsqueeze(0);
    if (traits.task == Task::TransformText) inputs.source = inputs.ids;
    if (takesFiles(traits.task)) inputs.source = patternFor("source", traits.featureShape).unsqueeze(0);
    inputs.newTokens = generates(traits.task) ? 2 : 0;
    return inputs;
}

/// Three weighted sums, which stand for the whole of an output.
inline at::Tensor sumsOf(const at::Tensor& output) {
    const at::Tensor values = output.flatten().to(at::kDouble);
    std::vector<at::Tensor> sums;
    for (const char* name : {"sum0", "sum1", "sum2"})
        sums.push_back(values.dot(patternFor(name, values.sizes()).to(at::kDouble)));
    return at::stack(sums) / std::sqrt(static_cast<double>(values.numel()));
}

/// What the script recorded for each class: its "name", "config", "sums", "harmless" keys and "changes".
inline const Json& patternedModels() {
    static const Json all = readJsonFile(fixture("config_keys.json"));
    return all;
}

inline const Json& patternedModel(const std::string& name) {
    for (const Json& recorded : patternedModels()) {
        if (recorded["name"] == name) return recorded;
    }
    throw Error("config_keys.json has no " + name);
}

}  // namespace layerlane::test
