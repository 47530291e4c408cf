#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/quantisation/methods.h"
#include "core/checkpoint/quantisation/quantiser_files.h"

namespace layerlane {
namespace {

/// The encoding that `settings` name by their quant_algo. Notes in `obstacle` if it cannot run.
Encoding readModelOptAlgorithm(const JsonView& settings, std::string& obstacle) {
    const std::string algorithm = settings["quant_algo"].textOr("");
    const auto float8 = [](int outputs, int inputs) {
        return Encoding{.codec = Codec::Float8,
                        .dialect = Dialect::ModelOpt,
                        .scales = ScaleType::Float32,
                        .groupOutputs = outputs,
                        .groupInputs = inputs};
    };
    if (algorithm == "FP8") return float8(0, 0);
    if (algorithm == "FP8_PER_CHANNEL_PER_TOKEN") return float8(1, 0);
    if (algorithm == "FP8_PB_WO") return float8(usualFloat8Block, usualFloat8Block);
    const std::string refusal =
        notBuiltInQuantisation(concat("by ", inQuotes(trimmed("ModelOpt " + algorithm)),
                                      ", as its quantization_config or ", modelOptFile, " says"));
    if (algorithm == "NVFP4_AWQ") {
        obstacle = refusal;
    } else if (algorithm != "NVFP4" && algorithm != "W4A16_NVFP4") {
        throw NotBuiltIn(refusal);
    }
    return {.codec = Codec::PackedFloat4,
            .dialect = Dialect::ModelOpt,
            .scales = ScaleType::Float8,
            .hasGlobalScale = true,
            .groupInputs = static_cast<int>(settings["group_size"].integerOr(16, 1, largestScaleGroup))};
}

}  // namespace

void addModelOptLayers(const JsonView& settings, QuantisationConfig& config) {
    for (const JsonView& layer : settings["quantized_layers"].members())
        config.chosen.addSegments(layer, layer.key(), readModelOptAlgorithm(layer, config.obstacle));
}

QuantisationConfig readModelOpt(const JsonView& settings) {
    QuantisationConfig config{.name = quantisationMethodOf(settings.json())};
    if (settings["quant_algo"].textOr("") != "MIXED_PRECISION")
        config.usual = readModelOptAlgorithm(settings, config.obstacle);
    addModelOptLayers(settings, config);
    const JsonView skipped = settings[settings["ignore"] ? "ignore" : "exclude_modules"];
    for (const JsonView& name : skipped.elements()) config.skipped.addSegments(name, name.text());
    config.coversHead = static_cast<bool>(skipped);
    return config;
}

}  // namespace layerlane
