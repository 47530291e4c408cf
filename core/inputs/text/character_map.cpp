#include "core/inputs/text/character_map.h"

#include "core/base/error.h"
#include "core/inputs/text/stages.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

std::string bytesOfBase64(const JsonView& setting) {
    constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text = setting.text();
    text.erase(text.find_last_not_of('=') + 1);
    std::string bytes;
    size_t bits = 0;
    int bitCount = 0;
    for (const char digit : text) {
        const size_t value = alphabet.find(digit);
        if (value == std::string_view::npos) setting.expect("base64");
        bits = ((bits << 6) | value) & 0xFFFF;
        bitCount += 6;
        if (bitCount < 8) continue;
        bitCount -= 8;
        bytes += static_cast<char>(bits >> bitCount);
    }
    return bytes;
}

uint32_t littleEndianWord(std::string_view bytes) {
    uint32_t word = 0;
    for (size_t i = 4; i-- > 0;) word = (word << 8) | static_cast<unsigned char>(bytes[i]);
    return word;
}

// A unit of the trie is a value if its top bit is set. Otherwise it holds the byte that leads to it, whether
// a key ends there, and what to xor its position with to reach its children.
constexpr uint32_t trieValueBit = 1U << 31;
constexpr uint32_t trieLabelBits = trieValueBit | 0xFF;
constexpr uint32_t trieKeyEndsBit = 1U << 8;
constexpr uint32_t trieFarOffsetBit = 1U << 9;

size_t trieOffset(uint32_t unit) {
    return static_cast<size_t>(unit >> 10) << ((unit & trieFarOffsetBit) != 0 ? 8 : 0);
}

}  // namespace

CharacterMap::CharacterMap(const JsonView& setting) {
    const std::string bytes = bytesOfBase64(setting);
    constexpr size_t word = 4;
    if (bytes.size() < word || littleEndianWord(bytes) > bytes.size() - word)
        setting.fail("is cut short. Download the file again.");
    const size_t end = word + littleEndianWord(bytes);
    for (size_t at = word; at + word <= end; at += word)
        units_.push_back(littleEndianWord(std::string_view(bytes).substr(at)));
    replacements_ = bytes.substr(end);
}

std::string_view CharacterMap::replacementAt(size_t offset) const {
    if (offset < replacements_.size()) {
        const std::string_view replacement = &replacements_[offset];
        if (replacement.size() <= longestInsertion && isValidUtf8(replacement)) return replacement;
    }
    throw InputError("The tokenizer's 'precompiled_charsmap' is damaged. Download the file again.");
}

std::optional<std::string_view> CharacterMap::lookUp(std::string_view text) const {
    size_t position = trieOffset(unitAt(0));
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        position ^= byte;
        const uint32_t unit = unitAt(position);
        if (byte == 0 || (unit & trieLabelBits) != byte) break;
        position ^= trieOffset(unit);
        if ((unit & trieKeyEndsBit) != 0) return replacementAt(unitAt(position) & ~trieValueBit);
    }
    return std::nullopt;
}

std::string CharacterMap::apply(std::string_view text) const {
    // The tokenizers library replaces a short grapheme whole, even if only its beginning is a key. That
    // differs from SentencePiece, but it is what models get from transformers.
    constexpr size_t longestWholeGrapheme = 5;
    std::string result;
    for (const std::string_view grapheme : graphemesOf(text)) {
        if (const auto whole = grapheme.size() <= longestWholeGrapheme ? lookUp(grapheme) : std::nullopt) {
            result += *whole;
            continue;
        }
        for (const std::string_view character : charactersOf(grapheme))
            result += lookUp(character).value_or(character);
    }
    return result;
}

}  // namespace layerlane
