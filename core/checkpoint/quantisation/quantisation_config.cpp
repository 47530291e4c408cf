#include "core/checkpoint/quantisation/quantisation_config.h"

#include <algorithm>

#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/quantisation/methods.h"
#include "core/checkpoint/quantisation/quantiser_files.h"

namespace layerlane {
namespace {

QuantisationConfig readBitsandbytes(const JsonView& settings) {
    QuantisationConfig config{.convertsConv1D = true};
    if (settings["load_in_4bit"].flagOr(false)) {
        const JsonView type = settings["bnb_4bit_quant_type"];
        const bool isNormal = type.textOr("fp4") == "nf4";
        if (!isNormal && type.textOr("fp4") != "fp4") type.expectBuiltIn("nf4 and fp4");
        const bool isNested = settings["bnb_4bit_use_double_quant"].flagOr(false);
        config.name = isNormal ? "bitsandbytes NF4" : "bitsandbytes FP4";
        config.usual = {.codec = Codec::Table4,
                        .dialect = Dialect::Bitsandbytes,
                        .scales = isNested ? ScaleType::Nested : ScaleType::Float32,
                        .groupInputs = 64};
    } else if (settings["load_in_8bit"].flagOr(false)) {
        config.name = "bitsandbytes 8-bit";
        config.usual = {Codec::Int8, Dialect::Bitsandbytes, ScaleType::Float32};
    } else {
        throw NotBuiltIn(notBuiltInQuantisation("by 'bitsandbytes', in neither 4 nor 8 bits"));
    }
    // A list replaces transformers' own, which has the head.
    const JsonView skipped = settings["llm_int8_skip_modules"];
    config.coversHead = static_cast<bool>(skipped);
    config.skipped.addList(skipped);
    // transformers keeps T5's last projections in float32.
    config.skipped.addSegments(settings, "DenseReluDense.wo");
    return config;
}

Encoding mxfp4InPlanes(Dialect dialect) {
    return {.codec = Codec::PackedFloat4,
            .dialect = dialect,
            .scales = ScaleType::PowerOfTwo,
            .groupInputs = blockOf(Codec::MXFP4).weights};
}

/// gpt-oss's, which is only for experts.
QuantisationConfig readMxfp4(const JsonView& settings) {
    QuantisationConfig config{.name = "MXFP4"};
    config.chosen.addSegments(settings, "experts", mxfp4InPlanes(Dialect::ModelOpt));
    config.skipped.addList(settings["modules_to_not_convert"]);
    return config;
}

QuantisationConfig readFloat8(const JsonView& settings, const JsonView& expertType) {
    const JsonView size = settings["weight_block_size"];
    // vLLM's older checkpoints, with one scale for a matrix, have the same method and another list.
    const bool hasBlocks = size || (!size.exists() && !settings["ignored_layers"].exists());
    const bool hasExponents = settings["scale_fmt"].textOr("") == "ue8m0";
    QuantisationConfig config{.name = hasBlocks ? "block-scaled FP8" : "FP8",
                              .usual = {.codec = Codec::Float8,
                                        .dialect = Dialect::BlockFloat8,
                                        .scales = hasExponents ? ScaleType::PowerOfTwo : ScaleType::Float32,
                                        .groupOutputs = hasBlocks ? usualFloat8Block : 0,
                                        .groupInputs = hasBlocks ? usualFloat8Block : 0}};
    if (size) readBlockSize(size, config.usual);
    config.skipped.addList(settings["modules_to_not_convert"]);
    config.skipped.addList(settings["ignored_layers"]);
    // DeepSeek's configs do not list these, but its checkpoints leave them alone.
    for (const char* name : {"weights_proj", "compressor.kv_proj", "compressor.gate_proj", "indexer.kv_proj",
                             "indexer.gate_proj"})
        config.skipped.addSegments(settings, name);
    addModelOptLayers(settings, config);
    if (expertType.textOr("") == "fp4") {
        // As a wildcard, so that ModelOpt's names come first.
        config.chosen.addSegments(expertType, "experts.*", mxfp4InPlanes(Dialect::BlockFloat8));
        config.name += " with FP4 experts";
    }
    return config;
}

ScaleType savedTypeOf(const JsonView& config) {
    const std::string name = config[config["dtype"] ? "dtype" : "torch_dtype"].textOr("");
    if (name.ends_with("float32")) return ScaleType::Float32;
    return name == "float16" || name == "torch.float16" ? ScaleType::Float16 : ScaleType::BFloat16;
}

QuantisationConfig readByMethod(const JsonView& config) {
    const JsonView settings = config["quantization_config"];
    if (isModelOpt(settings.json())) return readModelOpt(settings);
    const std::string method = quantisationMethodOf(settings.json());
    if (method == "bitsandbytes") return readBitsandbytes(settings);
    if (method == "fp8")
        return readFloat8(settings, (settings["expert_dtype"] ? settings : config)["expert_dtype"]);
    if (method == "mxfp4" && config["model_type"].json() == "gpt_oss") return readMxfp4(settings);
    if (method == "gptq") return readGptq(settings);
    if (method == "awq") return readAwq(settings);
    if (method == "auto-round") return readAutoRound(settings);
    if (method == "compressed-tensors") return readCompressedTensors(settings, savedTypeOf(config));
    throw NotBuiltIn(notBuiltInQuantisation("by " + inQuotes(method)));
}

bool liesInBlock(const std::string& path) {
    return std::ranges::any_of(split(path, '.'),
                               [](const std::string& segment) { return parseInteger(segment).has_value(); });
}

}  // namespace

void readBlockSize(const JsonView& size, Encoding& encoding) {
    const std::vector<int64_t> sizes = size.integers(1, largestScaleGroup);
    if (sizes.size() != 2) size.expect("two numbers");
    encoding.groupOutputs = static_cast<int>(sizes[0]);
    encoding.groupInputs = static_cast<int>(sizes[1]);
}

QuantisationConfig QuantisationConfig::read(const JsonView& config) {
    if (config["quantization_config"]) return readByMethod(config);
    const JsonView text = config["text_config"];
    if (!text.json().is_object() || !text["quantization_config"]) return {};
    QuantisationConfig ofText = readByMethod(text);
    if (ofText.only.empty()) ofText.only.addSegments(text, "language_model");
    return ofText;
}

Encoding QuantisationConfig::encodingOf(const LinearLayer& layer) const {
    if (name.empty() || skipped.find(layer.paths)) return {};
    const bool isHead = layer.kind == LinearLayer::Kind::Head;
    if (!isHead && !only.empty() && !only.find(layer.paths)) return {};
    const bool isCovered = isHead ? coversHead
                                  : layer.kind == LinearLayer::Kind::Ordinary &&
                                        (!coversOnlyBlocks || liesInBlock(layer.paths.front()));
    // Where a quantiser keeps to the blocks, its rules only change how, and never add a layer.
    if (coversOnlyBlocks && !isCovered) return {};
    const Encoding encoding = chosen.find(layer.paths).value_or(isCovered ? usual : Encoding());
    // Quantisers skip a layer that does not divide into their words.
    return encoding && canEncode(encoding, layer.outputs, layer.inputs) ? encoding : Encoding();
}

bool decodesBits(const Encoding& encoding) {
    switch (encoding.codec) {
    case Codec::Gptq:
        return encoding.bits == 2 || encoding.bits == 4 || encoding.bits == 8;
    case Codec::PackedIntegers:
        return encoding.bits == 4 || encoding.bits == 8;
    case Codec::Awq:
        return encoding.bits == 4;
    default:
        return true;
    }
}

std::string notBuiltInQuantisation(const std::string& how) {
    return concat("It is quantised ", how,
                  ", which is not built in. To run it, use the unquantised model, a GGUF of it, or another "
                  "quantised copy.");
}

}  // namespace layerlane
