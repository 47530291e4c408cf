#include "core/inputs/text/gguf_text_rules.h"

#include <algorithm>
#include <string_view>

#include "core/base/strings.h"
#include "core/inputs/text/stages.h"

namespace layerlane {
namespace {

constexpr std::string_view contraction = "'(?:[sStTmMdD]|[rR][eE]|[vV][eE]|[lL][lL])";
/// The one character that a word may take from before it, which is usually a space.
constexpr std::string_view wordOpener = R"([^\r\n\p{L}\p{N}]?)";
constexpr std::string_view symbolsAndLineEnds = R"( ?[^\s\p{L}\p{N}]+[\r\n]*)";
constexpr std::string_view spaceRuns = R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr const char* gpt2Words =
    R"('(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char* oneDigit = R"(\p{N})";
constexpr const char* threeDigits = R"(\p{N}{1,3})";
constexpr const char* allDigits = R"(\p{N}+)";

/// The letters that have case, as the first DeepSeek lists them.
constexpr std::string_view deepSeekLetters =
    R"(A-Za-z\x{B5}\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1BA}\x{1BC}-\x{1BF}\x{1C4}-\x{293}\x{295}-\x{2AF})"
    R"(\x{370}-\x{373}\x{376}\x{377}\x{37B}-\x{37D}\x{37F}\x{386}\x{388}-\x{38A}\x{38C}\x{38E}-\x{3A1})"
    R"(\x{3A3}-\x{3F5}\x{3F7}-\x{481}\x{48A}-\x{52F}\x{531}-\x{556}\x{10A0}-\x{10C5}\x{13A0}-\x{13F5})"
    R"(\x{13F8}-\x{13FD}\x{1C90}-\x{1CBA}\x{1CBD}-\x{1CBF}\x{1D00}-\x{1D2B}\x{1D6B}-\x{1D77})"
    R"(\x{1D79}-\x{1D9A}\x{1E00}-\x{1F15}\x{1F18}-\x{1F1D}\x{1F20}-\x{1F45}\x{1F48}-\x{1F4D})"
    R"(\x{1F50}-\x{1F57}\x{1F59}\x{1F5B}\x{1F5D}\x{1F5F}-\x{1F7D}\x{1F80}-\x{1FB4}\x{1FB6}-\x{1FBC})"
    R"(\x{1FBE}\x{1FC2}-\x{1FC4}\x{1FC6}-\x{1FCC}\x{1FD0}-\x{1FD3}\x{1FD6}-\x{1FDB}\x{1FE0}-\x{1FEC})"
    R"(\x{1FF2}-\x{1FF4}\x{1FF6}-\x{1FFC}\x{2102}\x{2107}\x{210A}-\x{2113}\x{2115}\x{2119}-\x{211D})"
    R"(\x{2124}\x{2126}\x{2128}\x{212A}-\x{212D}\x{212F}-\x{2134}\x{2139}\x{213C}-\x{213F})"
    R"(\x{2145}-\x{2149}\x{214E}\x{2183}\x{2184}\x{2C00}-\x{2C7B}\x{2C7E}-\x{2CE4}\x{2CEB}-\x{2CEE})"
    R"(\x{2CF2}\x{2CF3}\x{A640}-\x{A66D}\x{A680}-\x{A69B}\x{A722}-\x{A76F}\x{A771}-\x{A787})"
    R"(\x{A78B}-\x{A78E}\x{AB70}-\x{ABBF}\x{FB00}-\x{FB06}\x{FB13}-\x{FB17}\x{FF21}-\x{FF3A})"
    R"(\x{FF41}-\x{FF5A}\x{10400}-\x{1044F}\x{104B0}-\x{104D3}\x{104D8}-\x{104FB}\x{10C80}-\x{10CB2})"
    R"(\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF}\x{1E900}-\x{1E943})";
constexpr const char* deepSeekOtherScripts = R"((?:(?!\s)[\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}])+)";

std::string anyPatternOf(std::initializer_list<std::string_view> choices) {
    return join(std::vector<std::string>(choices.begin(), choices.end()), "|");
}

std::string llama3Words(std::string_view digits, std::string_view symbols = symbolsAndLineEnds,
                        std::string_view letters = R"(\p{L}+)") {
    return anyPatternOf({contraction, concat(wordOpener, letters), digits, symbols, spaceRuns});
}

/// Words end where a capital follows a small letter. llama.cpp knows the case of ASCII's letters alone, so
/// every other letter or mark counts as both.
std::string camelCaseWords(std::string_view digits, std::string_view ending) {
    constexpr std::string_view capital = R"([^a-z\p{N}\p{P}\p{S}\p{Z}\p{C}])";
    constexpr std::string_view lowerCase = R"([^A-Z\p{N}\p{P}\p{S}\p{Z}\p{C}])";
    return anyPatternOf({concat(wordOpener, capital, "*", lowerCase, "+", ending),
                         concat(wordOpener, capital, "+", lowerCase, "*", ending), digits,
                         R"( ?[^\s\p{L}\p{N}]+[\r\n/]*)", spaceRuns});
}

std::string kimiWords() {
    constexpr std::string_view han = R"(\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF})"
                                     R"(\x{20000}-\x{2A6DF}\x{2A700}-\x{2EBEF}\x{2F800}-\x{2FA1F})";
    return anyPatternOf({concat("[", han, "]+"),
                         concat(wordOpener, R"([^\P{L})", han, "]+(?:", contraction, ")?"), threeDigits,
                         symbolsAndLineEnds, spaceRuns});
}

std::vector<std::string> deepSeekSplits() {
    return {R"([\r\n])",
            concat(R"(\s?[)", deepSeekLetters, "]+"),
            R"(\s?[!-/:-~\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}\x{2018}-\x{201F}\x{3001}\x{3002}]+)",
            R"(\s+\z)",
            deepSeekOtherScripts,
            allDigits};
}

std::vector<std::string> deepSeek3Splits() {
    return {threeDigits, R"([\x{3040}-\x{30FF}\x{4E00}-\x{9FA5}]+)",
            anyPatternOf({R"([!-/:-@\[-`{-~][A-Za-z]+)", R"([^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)",
                          R"( ?[\p{P}\p{S}]+[\r\n]*)", spaceRuns})};
}

/// The rules that some values of tokenizer.ggml.pre share.
struct NamedSplits {
    std::vector<std::string_view> names;
    std::vector<std::string> splits;
    WholeWords wholeWords = WholeWords::None;
    /// What holds unless the file says otherwise.
    bool addsBos = false;
};

std::vector<NamedSplits> knownSplits() {
    const std::string llama3 = llama3Words(threeDigits);
    return {
        {{"gpt-2", "phi-2", "mpt", "olmo", "jais", "trillion", "exaone4", "gigachat", "mellum", "a.x-4.0"},
         {gpt2Words}},
        {{"smollm", "starcoder", "refact", "command-r", "codeshell", "exaone", "minerva-7b", "mellum2"},
         {oneDigit, gpt2Words}},
        {{"llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "midm-2.0", "lfm2"},
         {llama3},
         WholeWords::All,
         true},
        {{"glm4", "glm5"}, {llama3}, WholeWords::All},
        {{"dbrx", "smaug-bpe", "chatglm-bpe"}, {llama3}},
        {{"minicpm5"}, {threeDigits, llama3Words(allDigits)}, WholeWords::All},
        {{"qwen2", "deepseek-r1-qwen", "stablelm2", "megrez", "kormo", "hunyuan", "solar-open", "grok-2"},
         {llama3Words(oneDigit)}},
        {{"qwen35"}, {llama3Words(oneDigit, R"( ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)", R"([\p{L}\p{M}]+)")}},
        {{"seed-coder"}, {llama3Words(oneDigit, R"( ?[^\s\p{L}\p{N}]+)")}},
        {{"tekken", "pixtral"}, {camelCaseWords(oneDigit, "")}, WholeWords::All, true},
        {{"gpt-4o", "llama4", "minimax-m2", "kanana2"},
         {camelCaseWords(threeDigits, concat("(?:", contraction, ")?"))}},
        {{"kimi-k2"}, {kimiWords()}},
        {{"deepseek-llm"}, deepSeekSplits()},
        {{"deepseek-coder"}, {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", deepSeekOtherScripts, oneDigit}},
        {{"deepseek-v3", "joyai-llm", "hunyuan-dense"}, deepSeek3Splits()},
        {{"falcon"}, {R"([\p{P}$+<=>^~|`]+)", gpt2Words, "[0-9]{3}"}},
        {{"default"}, {R"([\p{P}$+<=>^~|]+)", gpt2Words, allDigits, "[0-9]{3}"}},
    };
}

GgufTextRules bytePairRules(const JsonView& name) {
    if (!name || name.text().empty()) {
        name.fail(
            "is missing, so the file does not say how to cut text into words. Convert the model again with a "
            "newer llama.cpp, or give token ids (--input-ids).");
    }
    for (const NamedSplits& known : knownSplits()) {
        if (std::ranges::find(known.names, name.text()) != known.names.end())
            return {.splits = known.splits, .wholeWords = known.wholeWords, .addsBos = known.addsBos};
    }
    refuseTokenizerPart(name);
}

}  // namespace

GgufTextRules GgufTextRules::of(const GgufVocabulary& vocabulary) {
    const JsonView model = vocabulary["tokenizer.ggml.model"];
    GgufTextRules rules;
    if (model.text() == "gpt2") {
        rules = bytePairRules(vocabulary["tokenizer.ggml.pre"]);
    } else if (model.text() == "gemma4") {
        rules = {.kind = Kind::CharacterPairs, .splits = {R"(\n+)"}, .wholeWords = WholeWords::LineBreaks};
    } else if (model.text() == "llama") {
        rules.kind = Kind::ScoredPairs;
        rules.addsSpace = vocabulary["tokenizer.ggml.add_space_prefix"].flagOr(true);
        rules.addsBos = true;
    } else {
        refuseTokenizerPart(model);
    }
    const JsonView scheme = vocabulary["tokenizer.ggml.metaspace.prepend_scheme"];
    if (rules.kind != Kind::ScoredPairs && scheme.textOr("never") != "never") refuseTokenizerPart(scheme);
    // Gemma 4 needs its BOS, which early conversions of it turned off.
    rules.addsBos =
        model.text() == "gemma4" || vocabulary["tokenizer.ggml.add_bos_token"].flagOr(rules.addsBos);
    rules.addsEos = vocabulary["tokenizer.ggml.add_eos_token"].flagOr(false);
    return rules;
}

}  // namespace layerlane
