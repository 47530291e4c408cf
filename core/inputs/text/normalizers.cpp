#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "core/base/pattern.h"
#include "core/base/strings.h"
#include "core/inputs/text/character_map.h"
#include "core/inputs/text/stages.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

/// Drops the characters whose general category starts so.
std::string withoutCategory(std::string_view text, std::string_view category) {
    std::string result;
    for (const std::string_view character : charactersOf(text)) {
        if (!categoryOf(codePointOf(character)).starts_with(category)) result += character;
    }
    return result;
}

bool isDroppedByBert(char32_t codePoint) {
    if (codePoint == '\t' || codePoint == '\n' || codePoint == '\r') return false;
    const std::string_view category = categoryOf(codePoint);
    return category == "Cc" || category == "Cf" || category == "Co" || codePoint == 0xFFFD;
}

/// The ranges of the tokenizers library, which leave out the first 256 of extension E.
bool isIdeographToBert(char32_t codePoint) {
    using Range = std::pair<char32_t, char32_t>;
    static constexpr std::array<Range, 7> ranges{{{0x3400, 0x4DBF},
                                                  {0x4E00, 0x9FFF},
                                                  {0xF900, 0xFAFF},
                                                  {0x20000, 0x2A6DF},
                                                  {0x2A700, 0x2B81F},
                                                  {0x2B920, 0x2CEAF},
                                                  {0x2F800, 0x2FA1F}}};
    return std::ranges::any_of(
        ranges, [&](const Range& range) { return codePoint >= range.first && codePoint <= range.second; });
}

std::string spacedForBert(std::string_view text, bool clean, bool spaceIdeographs) {
    std::string result;
    for (const std::string_view character : charactersOf(text)) {
        const char32_t codePoint = codePointOf(character);
        if (clean && isDroppedByBert(codePoint)) continue;
        if (clean && isWhiteSpace(codePoint)) {
            result += ' ';
        } else if (spaceIdeographs && isIdeographToBert(codePoint)) {
            result += concat(" ", character, " ");
        } else {
            result += character;
        }
    }
    return result;
}

Normalizer bertNormalizer(const JsonView& section) {
    const bool lowercase = section["lowercase"].flagOr(true);
    return [lowercase, clean = section["clean_text"].flagOr(true),
            spaceIdeographs = section["handle_chinese_chars"].flagOr(true),
            stripAccents = section["strip_accents"].flagOr(lowercase)](std::string& text) {
        text = spacedForBert(text, clean, spaceIdeographs);
        if (stripAccents) text = withoutCategory(normalize(text, NormalForm::Nfd), "Mn");
        if (lowercase) text = lowercased(text);
    };
}

Normalizer stripNormalizer(const JsonView& section) {
    return [left = section["strip_left"].flagOr(true),
            right = section["strip_right"].flagOr(true)](std::string& text) {
        std::string_view rest = text;
        while (left && isWhiteSpace(codePointOf(rest))) rest.remove_prefix(firstCharacter(rest).size());
        while (right && isWhiteSpace(codePointOf(lastCharacter(rest))))
            rest.remove_suffix(lastCharacter(rest).size());
        text = std::string(rest);
    };
}

Normalizer prependNormalizer(const JsonView& section) {
    return [prefix = insertedText(section["prepend"])](std::string& text) {
        if (!text.empty()) text.insert(0, prefix);
    };
}

}  // namespace

Normalizer makeNormalizer(const JsonView& section) {
    static const std::map<std::string, NormalForm> forms = {{"NFC", NormalForm::Nfc},
                                                            {"NFD", NormalForm::Nfd},
                                                            {"NFKC", NormalForm::Nfkc},
                                                            {"NFKD", NormalForm::Nfkd}};
    const std::string type = section ? section["type"].text() : "Sequence";
    if (type == "Sequence") return stageSequence(section, "normalizers", &makeNormalizer);
    if (forms.contains(type))
        return [form = forms.at(type)](std::string& text) { text = normalize(text, form); };
    if (type == "BertNormalizer") return bertNormalizer(section);
    if (type == "Lowercase") return [](std::string& text) { text = lowercased(text); };
    if (type == "StripAccents") return [](std::string& text) { text = withoutCategory(text, "M"); };
    if (type == "Strip") return stripNormalizer(section);
    if (type == "Prepend") return prependNormalizer(section);
    if (type == "Replace") {
        return [pattern = Pattern::fromJson(section["pattern"]), content = insertedText(section["content"])](
                   std::string& text) { text = pattern.replaceAll(text, content); };
    }
    if (type == "Precompiled") {
        return [map = std::make_shared<const CharacterMap>(section["precompiled_charsmap"])](
                   std::string& text) { text = map->apply(text); };
    }
    refuseTokenizerPart(section["type"]);
}

}  // namespace layerlane
