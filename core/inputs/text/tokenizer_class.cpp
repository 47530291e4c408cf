#include "core/inputs/text/tokenizer_class.h"

#include "core/base/strings.h"

namespace layerlane {

TokenizerClass tokenizerClassNamed(const std::string& name) {
    using enum TokenizerClass;
    static const std::map<std::string, TokenizerClass> byName = {
        {"", AsWritten},         {"pretrained", AsWritten},
        {"bert", Bert},          {"distilbert", Bert},
        {"electra", Bert},       {"gpt2", Gpt2},
        {"gpt_neo", Gpt2},       {"gptj", Gpt2},
        {"opt", Gpt2},           {"bart", Roberta},
        {"roberta", Roberta},    {"gptneox", ByteLevel},
        {"gpt_neox", ByteLevel}, {"qwen2", ByteLevel},
        {"qwen3", ByteLevel},    {"qwen3_moe", ByteLevel},
        {"whisper", ByteLevel},  {"llama", Llama},
        {"gemma", Gemma},        {"gemma2", Gemma},
        {"gemma3_text", Gemma},  {"t5", T5}};
    const std::string plain = lowered(name);
    const auto found = byName.find(plain.substr(0, plain.find("tokenizer")));
    return found == byName.end() ? Other : found->second;
}

JsonView tokenizerClassSetting(TokenizerFiles& files) {
    JsonView setting = files.config()["tokenizer_class"];
    for (const char* key : {"tokenizer_class", "model_type"}) {
        if (!setting) setting = files.json("config.json")[key];
    }
    return setting;
}

TokenizerClass classBesideTokenizerJson(TokenizerFiles& files) {
    using enum TokenizerClass;
    const std::string type = files.json("config.json")["model_type"].textOr("");
    if (type == "mistral" || type == "mixtral" || type == "phi3") return AsWritten;
    if (type == "qwen2") return ByteLevel;
    const JsonView setting = tokenizerClassSetting(files);
    const TokenizerClass kind = tokenizerClassNamed(setting.textOr(""));
    // Llama's class is used only where a Llama model's files name it.
    const bool isNamedByLlama = setting.key() == "tokenizer_class" && (type.empty() || type == "llama");
    return kind == Llama && !isNamedByLlama ? AsWritten : kind;
}

std::map<std::string, std::string> defaultSpecialTokens(TokenizerClass kind) {
    if (kind == TokenizerClass::Bert) {
        return {{"unk_token", "[UNK]"},
                {"sep_token", "[SEP]"},
                {"pad_token", "[PAD]"},
                {"cls_token", "[CLS]"},
                {"mask_token", "[MASK]"}};
    }
    if (kind == TokenizerClass::Roberta) {
        return {{"bos_token", "<s>"},   {"eos_token", "</s>"}, {"unk_token", "<unk>"},  {"sep_token", "</s>"},
                {"pad_token", "<pad>"}, {"cls_token", "<s>"},  {"mask_token", "<mask>"}};
    }
    if (kind == TokenizerClass::T5)
        return {{"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"}};
    if (kind != TokenizerClass::Gpt2) return {};
    const std::string end = "<|endoftext|>";
    return {{"bos_token", end}, {"eos_token", end}, {"unk_token", end}};
}

Json describeBertNormalizer(const JsonView& config) {
    const bool lowercase = config["do_lower_case"].flagOr(true);
    return {{"type", "BertNormalizer"},
            {"lowercase", lowercase},
            {"strip_accents", config["strip_accents"].flagOr(lowercase)},
            {"handle_chinese_chars", config["tokenize_chinese_chars"].flagOr(true)}};
}

}  // namespace layerlane
