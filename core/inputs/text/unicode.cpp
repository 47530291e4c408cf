#include "core/inputs/text/unicode.h"

#include <utf8proc.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <unordered_map>

#include "core/base/error.h"

namespace layerlane {
namespace {

const utf8proc_uint8_t* bytesOf(std::string_view text) {
    return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

bool isContinuation(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

/// The length of the well-formed character that starts `bytes`, or 0.
size_t wellFormedLength(std::string_view bytes) {
    utf8proc_int32_t codePoint = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(bytesOf(bytes), std::ssize(bytes), &codePoint);
    return length > 0 ? static_cast<size_t>(length) : 0;
}

/// How many bytes at the start of `bytes`, which is ill-formed there, could have begun a character.
size_t illFormedLength(std::string_view bytes) {
    size_t length = 1;
    while (length < bytes.size() &&
           wellFormedLength(std::string(bytes.substr(0, length + 1)) + "\x80\x80") > length) {
        ++length;
    }
    return length;
}

const std::array<std::string, 256>& byteSpellings() {
    static const auto spellings = [] {
        std::array<std::string, 256> table;
        utf8proc_int32_t nextSpare = 256;
        for (utf8proc_int32_t byte = 0; byte < 256; ++byte) {
            const bool visible = (byte >= 33 && byte <= 126) || (byte >= 161 && byte != 173);
            table[static_cast<size_t>(byte)] = utf8Of(visible ? byte : nextSpare++);
        }
        return table;
    }();
    return spellings;
}

}  // namespace

bool isValidUtf8(std::string_view bytes) {
    while (const size_t length = wellFormedLength(bytes)) bytes.remove_prefix(length);
    return bytes.empty();
}

std::string repairUtf8(std::string_view bytes) {
    std::string text;
    while (!bytes.empty()) {
        const size_t length = wellFormedLength(bytes);
        text += length > 0 ? bytes.substr(0, length) : replacementCharacter;
        bytes.remove_prefix(length > 0 ? length : illFormedLength(bytes));
    }
    return text;
}

std::string_view firstCharacter(std::string_view text) {
    size_t length = 1;
    while (length < text.size() && isContinuation(text[length])) ++length;
    return text.substr(0, length);
}

std::string_view lastCharacter(std::string_view text) {
    size_t start = text.empty() ? 0 : text.size() - 1;
    while (start > 0 && isContinuation(text[start])) --start;
    return text.substr(start);
}

std::vector<std::string_view> charactersOf(std::string_view text) {
    std::vector<std::string_view> characters;
    for (; !text.empty(); text.remove_prefix(characters.back().size())) {
        characters.push_back(firstCharacter(text));
    }
    return characters;
}

char32_t codePointOf(std::string_view character) {
    utf8proc_int32_t codePoint = 0;
    return utf8proc_iterate(bytesOf(character), std::ssize(character), &codePoint) > 0 ? codePoint : 0;
}

std::string utf8Of(char32_t codePoint) {
    std::array<utf8proc_uint8_t, 4> encoded{};
    const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(codePoint), encoded.data());
    return {encoded.begin(), encoded.begin() + length};
}

std::vector<std::string_view> graphemesOf(std::string_view text) {
    std::vector<std::string_view> graphemes;
    utf8proc_int32_t state = 0;
    utf8proc_int32_t previous = 0;
    for (const std::string_view character : charactersOf(text)) {
        const auto current = static_cast<utf8proc_int32_t>(codePointOf(character));
        if (graphemes.empty() || utf8proc_grapheme_break_stateful(previous, current, &state)) {
            graphemes.push_back(character);
        } else {
            graphemes.back() = {graphemes.back().data(), graphemes.back().size() + character.size()};
        }
        previous = current;
    }
    return graphemes;
}

std::string lowercased(std::string_view text) {
    std::string result;
    for (const std::string_view character : charactersOf(text)) {
        const auto codePoint = static_cast<utf8proc_int32_t>(codePointOf(character));
        // The dotted capital I is the only letter that becomes two.
        result += codePoint == 0x130 ? "i\xCC\x87" : utf8Of(utf8proc_tolower(codePoint));
    }
    return result;
}

std::string uppercased(std::string_view text) {
    std::string result;
    for (const std::string_view character : charactersOf(text)) {
        const auto codePoint = static_cast<utf8proc_int32_t>(codePointOf(character));
        result += character == "ß" ? "SS" : utf8Of(utf8proc_toupper(codePoint));
    }
    return result;
}

std::string_view categoryOf(char32_t codePoint) {
    return utf8proc_category_string(static_cast<utf8proc_int32_t>(codePoint));
}

bool isWhiteSpace(char32_t codePoint) {
    return (codePoint >= '\t' && codePoint <= '\r') || codePoint == 0x85 ||
           categoryOf(codePoint).front() == 'Z';
}

std::string normalize(std::string_view text, NormalForm form) {
    int options = UTF8PROC_STABLE;
    options |= form == NormalForm::Nfc || form == NormalForm::Nfkc ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE;
    if (form == NormalForm::Nfkc || form == NormalForm::Nfkd) options |= UTF8PROC_COMPAT;
    utf8proc_uint8_t* mapped = nullptr;
    const utf8proc_ssize_t length =
        utf8proc_map(bytesOf(text), std::ssize(text), &mapped, static_cast<utf8proc_option_t>(options));
    const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(mapped, &std::free);
    if (length < 0) throw Error(std::string("Cannot normalize the text: ") + utf8proc_errmsg(length));
    return {mapped, mapped + length};
}

std::string spellBytes(std::string_view bytes) {
    std::string text;
    for (const char byte : bytes) text += byteSpellings()[static_cast<unsigned char>(byte)];
    return text;
}

std::string unspellBytes(std::string_view text) {
    static const auto bytesBySpelling = [] {
        std::unordered_map<std::string_view, char> table;
        for (size_t byte = 0; byte < 256; ++byte) table[byteSpellings()[byte]] = static_cast<char>(byte);
        return table;
    }();
    std::string bytes;
    for (const std::string_view character : charactersOf(text)) {
        const auto found = bytesBySpelling.find(character);
        if (found == bytesBySpelling.end()) return std::string(text);
        bytes += found->second;
    }
    return bytes;
}

}  // namespace layerlane
