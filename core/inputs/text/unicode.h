#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace layerlane {

constexpr std::string_view replacementCharacter = "\xEF\xBF\xBD";

bool isValidUtf8(std::string_view bytes);

/// Replaces each maximal ill-formed run with U+FFFD, as the Unicode standard recommends.
std::string repairUtf8(std::string_view bytes);

/// The functions below take valid UTF-8.
std::vector<std::string_view> charactersOf(std::string_view text);
std::string_view firstCharacter(std::string_view text);
std::string_view lastCharacter(std::string_view text);

char32_t codePointOf(std::string_view character);
std::string utf8Of(char32_t codePoint);

/// What a reader sees as characters: extended grapheme clusters.
std::vector<std::string_view> graphemesOf(std::string_view text);

/// These map each character without regard to its neighbours.
std::string lowercased(std::string_view text);
std::string uppercased(std::string_view text);

/// The general category, such as "Lu".
std::string_view categoryOf(char32_t codePoint);
bool isWhiteSpace(char32_t codePoint);

enum class NormalForm : uint8_t { Nfc, Nfd, Nfkc, Nfkd };
std::string normalize(std::string_view text, NormalForm form);

/// Byte-level vocabularies spell every byte as a printable character.
std::string spellBytes(std::string_view bytes);
/// The inverse. Text with other characters in it, such as an added token, is returned as it is.
std::string unspellBytes(std::string_view text);

}  // namespace layerlane
