#include "core/inputs/text/ranked_pairs.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/inputs/text/added_token_list.h"
#include "core/inputs/text/pair_merging.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

/// Nothing if it is empty or not Base64.
std::optional<std::string> bytesOfBase64(std::string_view text) {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string bytes;
    size_t bits = 0;
    size_t count = 0;
    for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
        const size_t value = digits.find(digit);
        if (value == std::string_view::npos) return std::nullopt;
        bits = bits << 6U | value;
        count += 6;
        if (count < 8) continue;
        count -= 8;
        bytes.push_back(static_cast<char>(bits >> count & 0xFFU));
    }
    return bytes.empty() ? std::nullopt : std::optional(bytes);
}

/// Its tokens are spelled as in a byte-level tokenizer.json.
class RankedPairs final : public TokenModel {
public:
    /// False if the token is not Base64.
    bool addEncoded(std::string_view base64, int64_t id) {
        const std::optional<std::string> bytes = bytesOfBase64(base64);
        if (bytes) addToken(spellBytes(*bytes), id);
        return bytes.has_value();
    }

    /// Only then can it spell any text.
    void requireEveryByte(const std::string& source) const {
        for (int byte = 0; byte < 256; ++byte) {
            if (!find(spellBytes(std::string(1, static_cast<char>(byte)))))
                throw InputError(
                    concat(source, " has no token for the byte ", byte, ". Download the file again."));
        }
    }

    void appendIds(const std::string& word, std::vector<int64_t>& ids) const override {
        using Merge = PairMerge<std::string_view>;
        std::vector<std::string_view> symbols =
            find(word) ? std::vector<std::string_view>{word} : charactersOf(word);
        mergePairs(symbols, [this](std::string_view left, std::string_view right) -> std::optional<Merge> {
            const std::string_view both(left.data(), left.size() + right.size());
            const auto id = find(std::string(both));
            if (!id) return std::nullopt;
            return Merge{static_cast<double>(*id), both};
        });
        for (const std::string_view symbol : symbols) {
            if (const auto id = find(std::string(symbol))) ids.push_back(*id);
        }
    }
};

Json stepsForWords(const std::string& pattern, Json addedTokens) {
    const Json words = {{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}};
    const Json bytes = {{"type", "ByteLevel"}, {"add_prefix_space", false}, {"use_regex", false}};
    return {{"added_tokens", std::move(addedTokens)},
            {"pre_tokenizer", {{"type", "Sequence"}, {"pretokenizers", Json::array({words, bytes})}}},
            {"decoder", {{"type", "ByteLevel"}}}};
}

/// Kimi keeps this in its Python code. Runs of Chinese characters are words of their own.
std::string kimisWordPattern() {
    constexpr std::string_view opener = R"([^\r\n\p{L}\p{N}]?)";
    constexpr std::string_view capital = R"([^\p{Ll}\p{N}\p{P}\p{S}\p{Z}\p{C}\p{sc:Han}])";
    constexpr std::string_view lowerCase = R"([^\p{Lu}\p{Lt}\p{N}\p{P}\p{S}\p{Z}\p{C}\p{sc:Han}])";
    constexpr std::string_view ending = "(?i:'(?:s|t|re|ve|m|ll|d))?";
    return join({R"(\p{sc:Han}+)", concat(opener, capital, "*", lowerCase, "+", ending),
                 concat(opener, capital, "+", lowerCase, "*", ending), R"(\p{N}{1,3})",
                 R"( ?[^\s\p{L}\p{N}]+[\r\n]*)", R"(\s*[\r\n]+|\s+(?!\S)|\s+)"},
                "|");
}

TokenizerDescription describeTiktoken(TokenizerFiles& files, const std::string& text) {
    const std::string source = utf8(files.pathOf("tiktoken.model"));
    if (const JsonView kind = files.config()["tokenizer_class"]; kind.textOr("") != "TikTokenTokenizer")
        kind.fail(
            "must be Kimi's TikTokenTokenizer, since tiktoken.model does not say how to cut text into words. "
            "Put "
            "the model's tokenizer.json beside it, or give token ids (--input-ids).");
    JsonCensus{.values = std::ranges::count(text, '\n')}.requireModest(source);
    const auto model = std::make_shared<RankedPairs>();
    for (const std::string& line : split(text, '\n')) {
        if (trimmed(line).empty()) continue;
        const size_t space = std::min(line.find(' '), line.size());
        const int64_t id = parseInteger(trimmed(line.substr(space))).value_or(-1);
        if (id < 0 || id > TokenModel::largestId || !model->addEncoded(line.substr(0, space), id))
            throw InputError(concat(source, " has the line ", inQuotes(line),
                                    ", which is not a token and its id. Download the file again."));
    }
    model->requireEveryByte(source);
    const AddedTokenList added(files, TokenizerClass::AsWritten, *model);
    return {model, stepsForWords(kimisWordPattern(), added.entries()), source};
}

/// The special tokens take the first ids. The file lists more of the others than the model has.
TokenizerDescription describeTekken(const JsonView& tekken, const std::string& source) {
    const JsonView config = tekken["config"];
    const int64_t size = config["default_vocab_size"].integer(1, TokenModel::largestId);
    const int64_t specials = config["default_num_special_tokens"].integer(0, size);
    const auto model = std::make_shared<RankedPairs>();
    for (const JsonView& token : tekken["vocab"].elements()) {
        const int64_t id = specials + token["rank"].integer(0, TokenModel::largestId);
        if (id < size && !model->addEncoded(token["token_bytes"].text(), id))
            token["token_bytes"].expect("bytes in Base64");
    }
    model->requireEveryByte(source);
    if (!tekken["special_tokens"])
        tekken["special_tokens"].fail(
            "is missing, as in Mistral's first such files. Put the model's tokenizer.json beside it, or give "
            "token "
            "ids (--input-ids).");
    Json added = Json::array();
    Json framing;
    for (const JsonView& token : tekken["special_tokens"].elements()) {
        const int64_t id = token["rank"].integer(0, specials - 1);
        added.push_back({{"id", id}, {"content", token["token_str"].text()}, {"special", true}});
        if (token["token_str"].text() != "<s>") continue;
        framing = {{"type", "TemplateProcessing"}, {"single", Json::array()}};
        framing["single"].push_back({{"SpecialToken", {{"id", "<s>"}}}});
        framing["single"].push_back({{"Sequence", {{"id", "A"}}}});
        framing["special_tokens"]["<s>"]["ids"] = Json::array({id});
    }
    Json steps = stepsForWords(config["pattern"].text(), std::move(added));
    steps["post_processor"] = std::move(framing);
    return {model, std::move(steps), source};
}

}  // namespace

std::optional<TokenizerDescription> describeRankedPairs(TokenizerFiles& files) {
    if (const auto text = files.text("tiktoken.model")) return describeTiktoken(files, *text);
    if (const JsonView tekken = files.json("tekken.json"))
        return describeTekken(tekken, utf8(files.pathOf("tekken.json")));
    return std::nullopt;
}

}  // namespace layerlane
