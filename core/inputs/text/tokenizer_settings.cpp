#include "core/inputs/text/tokenizer_settings.h"

#include "core/inputs/text/added_token_list.h"
#include "core/inputs/text/tokenizer_class.h"

namespace layerlane {
namespace {

/// Sets `key` in each step of that type, however deep in sequences it lies.
void setInSteps(Json& section, const std::string& type, const std::string& key, const Json& value) {
    if (!section.is_structured()) return;
    if (section.is_object() && section.value("type", Json()) == type) section[key] = value;
    for (Json& part : section) setInSteps(part, type, key, value);
}

/// For Llama 2 and its kin, transformers puts a space before the text by a rule of its own, whatever
/// tokenizer.json says. It shows after special tokens, and so in chats.
void applyLlamaSettings(Json& steps, const JsonView& config) {
    const bool addsSpace = config["add_prefix_space"].flagOr(true);
    const char* scheme = config["legacy"].flagOr(false) ? "always" : "first";
    steps["normalizer"] = nullptr;
    steps["pre_tokenizer"] = {{"type", "Metaspace"},
                              {"replacement", "▁"},
                              {"split", false},
                              {"prepend_scheme", addsSpace ? scheme : "never"}};
    steps["decoder"] = {{"type", "Sequence"},
                        {"decoders",
                         {{{"type", "Replace"}, {"pattern", {{"String", "▁"}}}, {"content", " "}},
                          {{"type", "ByteFallback"}},
                          {{"type", "Fuse"}},
                          {{"type", "Strip"}, {"content", " "}, {"start", addsSpace ? 1 : 0}, {"stop", 0}}}}};
}

/// A class whose defaults are not known here changes only what the settings name.
void applyNamedSettings(Json& steps, const JsonView& config) {
    for (const auto& [setting, key] :
         {std::pair("do_lower_case", "lowercase"), std::pair("strip_accents", "strip_accents"),
          std::pair("tokenize_chinese_chars", "handle_chinese_chars")}) {
        if (config[setting]) setInSteps(steps["normalizer"], "BertNormalizer", key, config[setting].flag());
    }
    if (!config["add_prefix_space"]) return;
    const bool addsSpace = config["add_prefix_space"].flag();
    setInSteps(steps["pre_tokenizer"], "ByteLevel", "add_prefix_space", addsSpace);
    for (const char* section : {"pre_tokenizer", "decoder"})
        setInSteps(steps[section], "Metaspace", "prepend_scheme", addsSpace ? "always" : "never");
}

/// The flag makes transformers replace the pattern that Mistral's large vocabularies came with, by one that
/// tells capitals from small letters.
void refuseUnmendedMistralPattern(TokenizerFiles& files, const TokenModel& model, const Json& preTokenizer) {
    constexpr int64_t largeVocabulary = 100'000;
    const JsonView flag = files.config()["fix_mistral_regex"];
    if (flag.flagOr(false) && model.idCount() > largeVocabulary &&
        files.json("config.json")["model_type"].textOr("").starts_with("mistral") &&
        dumpJson(preTokenizer).find("p{Lu}") == std::string::npos)
        flag.fail(
            "asks for another pattern than tokenizer.json has. Save the tokenizer again with transformers.");
}

}  // namespace

Json describeStepsWithSettings(TokenizerFiles& files, const TokenModel& model) {
    const JsonView written = files.json("tokenizer.json");
    const JsonView config = files.config();
    Json steps = Json::object();
    for (const char* section : {"normalizer", "pre_tokenizer", "post_processor", "decoder"})
        steps[section] = written[section].json();
    refuseUnmendedMistralPattern(files, model, steps["pre_tokenizer"]);

    using enum TokenizerClass;
    const TokenizerClass kind = classBesideTokenizerJson(files);
    if (kind == Bert) steps["normalizer"] = describeBertNormalizer(config);
    if (kind == Llama && written["model"]["byte_fallback"].flagOr(false)) applyLlamaSettings(steps, config);
    if (kind == Gpt2 || kind == Roberta || kind == ByteLevel)
        setInSteps(steps["pre_tokenizer"], "ByteLevel", "add_prefix_space",
                   config["add_prefix_space"].flagOr(false));
    if (kind == Other) applyNamedSettings(steps, config);

    const AddedTokenList added(files, kind, model);
    steps["added_tokens"] = added.entries();
    if (kind == Bert || kind == Roberta) steps["post_processor"] = added.framing("cls_token", "sep_token");
    if (kind == T5) steps["post_processor"] = added.framing("", "eos_token");
    return steps;
}

}  // namespace layerlane
