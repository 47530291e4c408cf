#include <map>
#include <set>

#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/quantisation/methods.h"

namespace layerlane {
namespace {

std::string refusalOfCompressed(const std::string& what) {
    return notBuiltInQuantisation("by compressed-tensors with " + what);
}

/// Sets which weights share a scale.
void readStrategy(const JsonView& weights, Encoding& encoding) {
    const int64_t group = weights["group_size"].integerOr(0, -1, largestScaleGroup);
    const char* implied = group > 0 ? "group" : group < 0 ? "channel" : "tensor";
    const std::string strategy = lowered(weights["strategy"].textOr(implied));
    if (strategy == "group" || strategy == "tensor_group") {
        encoding.groupInputs = static_cast<int>(weights["group_size"].integer(1, largestScaleGroup));
    } else if (strategy == "tensor") {
        encoding.groupOutputs = 0;
    } else if (strategy == "block") {
        readBlockSize(weights["block_structure"], encoding);
    } else if (strategy != "channel") {
        throw NotBuiltIn(refusalOfCompressed("the strategy " + inQuotes(strategy)));
    }
}

/// Reads one config group, and notes in `obstacle` why its layers cannot run, if they cannot.
Encoding readConfigGroup(const JsonView& group, const std::string& usualFormat, ScaleType modelScales,
                         std::string& obstacle) {
    const JsonView weights = group["weights"];
    const std::string format = group["format"].textOr(usualFormat);
    const std::string type = lowered(weights["type"].textOr("int"));
    const int64_t bits = weights["num_bits"].integerOr(8, 1, 32);
    const std::string numbers = concat(bits, "-bit weights of the type ", inQuotes(type));
    Encoding encoding{.dialect = Dialect::CompressedTensors, .scales = modelScales};
    readStrategy(weights, encoding);
    if (weights["scale_dtype"].textOr("").ends_with("uint8")) encoding.scales = ScaleType::PowerOfTwo;

    // Where formats are mixed and a group does not name its own, integers are packed unless inputs are
    // quantised too.
    const bool isPacked = format == "mixed-precision"
                              ? bits < 8 || !group["input_activations"]
                              : format != "int-quantized" && format != "naive-quantized";
    if (type == "float" && bits == 4) {
        encoding.codec = Codec::PackedFloat4;
        encoding.hasGlobalScale = encoding.groupInputs != 32;
        encoding.scales = encoding.hasGlobalScale ? ScaleType::Float8 : ScaleType::PowerOfTwo;
    } else if (type == "float" && bits == 8) {
        encoding.codec = Codec::Float8;
    } else if (type == "int" && bits <= 8 && !isPacked) {
        encoding.codec = Codec::Int8;
    } else if (type == "int" && bits <= 8) {
        encoding.codec = Codec::PackedIntegers;
        encoding.bits = static_cast<unsigned char>(bits);
        encoding.hasZeros = !weights["symmetric"].flagOr(true) && encoding.groupOutputs == 1;
        const Json& order = weights["actorder"].json();
        encoding.hasGroupIndex = order == true || order == "group" || order == "dynamic";
    } else {
        throw NotBuiltIn(refusalOfCompressed(numbers));
    }

    if (!decodesBits(encoding)) obstacle = refusalOfCompressed(numbers);
    if (!weights["symmetric"].flagOr(true) && !encoding.hasZeros)
        obstacle = refusalOfCompressed("zero points that are not packed");
    if (format != "mixed-precision" && !format.ends_with("-quantized"))
        obstacle = refusalOfCompressed("the format " + inQuotes(format));
    // Such a checkpoint has the original weights, and the scales to round them by.
    return format == "dense" ? Encoding() : encoding;
}

/// Finds what changes the weights' meaning, besides the config groups.
std::string obstacleBesideGroups(const JsonView& settings) {
    if (!settings["transform_config"].json().empty()) return refusalOfCompressed("transforms");
    const std::string sparsity = settings["sparsity_config"]["format"].textOr("dense");
    return sparsity == "dense" ? "" : refusalOfCompressed("the sparse format " + inQuotes(sparsity));
}

}  // namespace

QuantisationConfig readCompressedTensors(const JsonView& settings, ScaleType modelScales) {
    QuantisationConfig config{.obstacle = obstacleBesideGroups(settings), .coversHead = true};
    const std::string format = settings["format"].textOr("mixed-precision");
    std::set<std::string> kinds;
    // The library tries regular expressions in the order of their texts.
    std::map<std::string, std::pair<JsonView, Encoding>> regexes;
    for (const JsonView& group : settings["config_groups"].members()) {
        if (!group["weights"]) continue;
        const Encoding encoding = readConfigGroup(group, format, modelScales, config.obstacle);
        if (encoding) kinds.insert(encoding.codec == Codec::Float8 ? "FP8" : nameOf(encoding));
        for (const JsonView& target : group["targets"].elements()) {
            const std::string name = target.text();
            if (name == "Linear") {
                config.usual = encoding;
            } else if (name == "Embedding") {
                config.obstacle = refusalOfCompressed("quantised embeddings");
            } else if (name.starts_with("re:")) {
                regexes.try_emplace(name.substr(3), target, encoding);
            } else {
                config.chosen.addPath(name, encoding);
            }
        }
    }
    for (const auto& [regex, rule] : regexes) config.chosen.addRegex(rule.first, regex, rule.second);
    for (const JsonView& ignored : settings["ignore"].elements()) {
        const std::string name = ignored.text();
        if (name.starts_with("re:")) {
            config.skipped.addRegex(ignored, name.substr(3));
        } else {
            config.skipped.addPath(name);
        }
    }
    config.name = trimmed("compressed-tensors " + join({kinds.begin(), kinds.end()}, " + "));
    return config;
}

}  // namespace layerlane
