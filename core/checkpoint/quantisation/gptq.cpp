#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/quantisation/methods.h"

// GPTQ and AWQ, which differ only in how they pack their integers, and AutoRound, which writes both.
namespace layerlane {
namespace {

/// `encoding` with the bits and the group size that `settings` give, if they do.
Encoding withBitsAndGroups(Encoding encoding, const JsonView& settings) {
    encoding.bits = static_cast<unsigned char>(settings["bits"].integerOr(encoding.bits, 1, 8));
    const int64_t group = settings["group_size"].integerOr(encoding.groupInputs, -1, largestScaleGroup);
    encoding.groupInputs = group < 0 ? 0 : static_cast<int>(group);
    return encoding;
}

QuantisationConfig readPackedWords(const JsonView& settings, const char* method, Dialect dialect) {
    const Encoding usual = withBitsAndGroups({.codec = dialect == Dialect::Awq ? Codec::Awq : Codec::Gptq,
                                              .dialect = dialect,
                                              .scales = ScaleType::Float16,
                                              .bits = 4,
                                              .hasZeros = true,
                                              .groupInputs = 128},
                                             settings);
    QuantisationConfig config{.name = concat(method, " ", int{usual.bits}, "-bit"),
                              .usual = usual,
                              .coversHead = settings["lm_head"].flagOr(false),
                              .coversOnlyBlocks = true,
                              .convertsConv1D = true};
    if (!decodesBits(usual))
        config.obstacle = notBuiltInQuantisation(concat("by ", method, " in ", int{usual.bits}, " bits"));
    config.skipped.addList(settings["modules_to_not_convert"]);
    return config;
}

/// The first of `keys` that is set, in lower case.
std::string packingOf(const JsonView& settings, std::initializer_list<const char*> keys, const char* usual) {
    for (const char* key : keys) {
        if (settings[key]) return lowered(settings[key].text());
    }
    return usual;
}

void refusePacking(QuantisationConfig& config, const char* method, const std::string& packing) {
    config.obstacle = notBuiltInQuantisation(concat("by ", method, " with the packing ", inQuotes(packing)));
}

/// GPTQModel's patterns: "-:" starts one for layers to skip, and "+:" or nothing one for other settings.
void addDynamicRules(const JsonView& dynamic, QuantisationConfig& config) {
    for (const JsonView& rule : dynamic.members()) {
        const std::string& key = rule.key();
        if (key.starts_with("-:")) {
            config.skipped.addRegex(rule, key.substr(2));
        } else {
            config.chosen.addRegex(rule, key.substr(key.starts_with("+:") ? 2 : 0),
                                   withBitsAndGroups(config.usual, rule));
        }
    }
}

}  // namespace

QuantisationConfig readGptq(const JsonView& settings) {
    const std::string packing = settings["is_marlin_format"].flagOr(false)
                                    ? "marlin"
                                    : packingOf(settings, {"checkpoint_format", "format"}, "gptq");
    QuantisationConfig config =
        readPackedWords(settings, "GPTQ", packing == "gptq_v2" ? Dialect::GptqV2 : Dialect::Gptq);
    // It is saved even where the groups are in order.
    config.usual.hasGroupIndex = true;
    if (packing != "gptq" && packing != "gptq_v2") refusePacking(config, "GPTQ", packing);
    if (const std::string words = packingOf(settings, {"pack_dtype"}, "int32"); !words.ends_with("int32"))
        refusePacking(config, "GPTQ", words);
    for (const char* key : {"rotation", "adapter"}) {
        if (settings[key]) config.obstacle = notBuiltInQuantisation(concat("by GPTQ with ", inQuotes(key)));
    }
    for (const JsonView& step : settings["modules_in_block_to_quantize"].elements())
        config.only.addList(step);
    addDynamicRules(settings["dynamic"], config);
    return config;
}

QuantisationConfig readAwq(const JsonView& settings) {
    QuantisationConfig config = readPackedWords(settings, "AWQ", Dialect::Awq);
    const std::string packing = packingOf(settings, {"backend"}, "") == "llm-awq"
                                    ? "llm-awq"
                                    : packingOf(settings, {"version", "checkpoint_format", "format"}, "gemm");
    if (packing != "gemm") refusePacking(config, "AWQ", packing);
    addDynamicRules(settings["dynamic"], config);
    return config;
}

QuantisationConfig readAutoRound(const JsonView& settings) {
    const std::string packing = packingOf(settings, {"packing_format", "backend"}, "auto_round:auto_gptq");
    const auto mentions = [&](const char* word) { return packing.find(word) != std::string::npos; };
    if (const std::string type = settings["data_type"].textOr("int"); type != "int")
        throw NotBuiltIn(notBuiltInQuantisation("by AutoRound in the type " + inQuotes(type)));
    const Dialect dialect = mentions("awq")                              ? Dialect::Awq
                            : mentions("gptq") && !mentions("gptqmodel") ? Dialect::Gptq
                                                                         : Dialect::GptqV2;
    QuantisationConfig config = readPackedWords(settings, "AutoRound", dialect);
    config.usual.hasGroupIndex = mentions("gptqmodel");
    if (dialect == Dialect::GptqV2 && packing != "auto_round" && !mentions("gptqmodel"))
        refusePacking(config, "AutoRound", packing);
    for (const char* key : {"rotation_config", "hadamard_config", "spinquant_config"}) {
        if (!settings[key].json().empty())
            config.obstacle = notBuiltInQuantisation(concat("by AutoRound with ", inQuotes(key)));
    }
    for (const JsonView& layer : settings["extra_config"].members()) {
        const bool isSkipped = layer["bits"].integerOr(0) > 8;
        const Encoding encoding = isSkipped ? Encoding() : withBitsAndGroups(config.usual, layer);
        LayerRules& rules = isSkipped ? config.skipped : config.chosen;
        if (layer.key().find_first_of("*\\[(") == std::string::npos) {
            rules.addSegments(layer, layer.key(), encoding);
        } else {
            rules.addRegex(layer, concat(".*(?:", layer.key(), ")"), encoding);
        }
        if (layer.key() == "lm_head") config.coversHead = true;
    }
    return config;
}

}  // namespace layerlane
