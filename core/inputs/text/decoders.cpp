#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/base/pattern.h"
#include "core/base/strings.h"
#include "core/inputs/text/stages.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

using Tokens = std::vector<std::string>;

void joinFallbackBytes(Tokens& tokens) {
    Tokens out;
    std::string bytes;
    const auto flush = [&] {
        if (!isValidUtf8(bytes)) {
            out.insert(out.end(), bytes.size(), std::string(replacementCharacter));
        } else if (!bytes.empty()) {
            out.push_back(bytes);
        }
        bytes.clear();
    };
    for (std::string& token : tokens) {
        if (const auto byte = fallbackByte(token)) {
            bytes += *byte;
        } else {
            flush();
            out.push_back(std::move(token));
        }
    }
    flush();
    tokens = std::move(out);
}

TokenDecoder eachToken(const Normalizer& rewrite) {
    return [rewrite](Tokens& tokens) { std::ranges::for_each(tokens, std::cref(rewrite)); };
}

TokenDecoder stripDecoder(const JsonView& section) {
    return eachToken([content = section["content"].text(), start = section["start"].integer(0, 100),
                      stop = section["stop"].integer(0, 100)](std::string& token) {
        for (int64_t i = 0; i < start && token.starts_with(content); ++i) token.erase(0, content.size());
        for (int64_t i = 0; i < stop && token.ends_with(content); ++i)
            token.resize(token.size() - content.size());
    });
}

using SpacingRule = std::pair<std::string_view, std::string_view>;
constexpr std::array<SpacingRule, 10> spacingRules{{{" .", "."},
                                                    {" ?", "?"},
                                                    {" !", "!"},
                                                    {" ,", ","},
                                                    {" ' ", "'"},
                                                    {" n't", "n't"},
                                                    {" 'm", "'m"},
                                                    {" 's", "'s"},
                                                    {" 've", "'ve"},
                                                    {" 're", "'re"}}};

void applySpacingRule(std::string& text, const SpacingRule& rule) {
    const auto& [from, to] = rule;
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
        text.replace(at, from.size(), to);
}

TokenDecoder wordPieceDecoder(const JsonView& section) {
    return
        [prefix = section["prefix"].textOr("##"), cleanUp = section["cleanup"].flagOr(true)](Tokens& tokens) {
            for (size_t i = 0; i < tokens.size(); ++i) {
                std::string& token = tokens[i];
                const bool continues = token.starts_with(prefix);
                if (i > 0) token.replace(0, continues ? prefix.size() : 0, continues ? "" : " ");
                if (!cleanUp) continue;
                closeUpSpaces(token);
                applySpacingRule(token, {" do not", " don't"});
            }
        };
}

}  // namespace

std::optional<char> fallbackByte(std::string_view token) {
    if (token.size() != 6 || !token.starts_with("<0x") || token.back() != '>') return std::nullopt;
    unsigned value = 0;
    if (std::from_chars(&token[3], &token[5], value, 16).ptr != &token[5]) return std::nullopt;
    return static_cast<char>(value);
}

void closeUpSpaces(std::string& text) {
    for (const SpacingRule& rule : spacingRules) applySpacingRule(text, rule);
}

bool mayCloseUp(std::string_view text) {
    const size_t space = text.rfind(' ');
    return space != std::string_view::npos && std::ranges::any_of(spacingRules, [&](const SpacingRule& rule) {
               return rule.first.starts_with(text.substr(space));
           });
}

TokenDecoder makeTokenDecoder(const JsonView& section) {
    if (!section) return [](Tokens& tokens) { tokens = {join(tokens, " ")}; };
    const std::string type = section["type"].text();
    if (type == "Sequence") return stageSequence(section, "decoders", &makeTokenDecoder);
    if (type == "ByteFallback") return &joinFallbackBytes;
    if (type == "Fuse") return [](Tokens& tokens) { tokens = {join(tokens, "")}; };
    if (type == "Replace") return eachToken(makeNormalizer(section));
    if (type == "Strip") return stripDecoder(section);
    if (type == "WordPiece") return wordPieceDecoder(section);
    if (type == "ByteLevel") {
        return [](Tokens& tokens) {
            std::string bytes;
            for (const std::string& token : tokens) bytes += unspellBytes(token);
            tokens = {repairUtf8(bytes)};
        };
    }
    if (type == "Metaspace") {
        return [mark = Pattern::literal(section["replacement"].text()),
                prepended = prependScheme(section) != "never"](Tokens& tokens) {
            for (size_t i = 0; i < tokens.size(); ++i) {
                tokens[i] = mark.replaceAll(tokens[i], i == 0 && prepended ? "" : " ");
            }
        };
    }
    refuseTokenizerPart(section["type"]);
}

}  // namespace layerlane
