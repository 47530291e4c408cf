#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Counts and amounts of memory as people type them into a flag or a field.
namespace layerlane {

/// Reads "4096", "32,768", "32_768", "32k", "1.5k" or "1M". As for a model's context, k is 1,024 and M is
/// 1,048,576. A leading zero changes nothing. Gives nothing for other text, a fraction or a negative number.
std::optional<int64_t> parseCount(std::string_view text);

/// The smallest number that parseMemory() takes as bytes without a unit. It is above any card's size in MiB.
constexpr int64_t fewestBareBytes = 300'000;

/// Reads a device's memory or budget as parseSize() does, but throws InputError for a number without a unit
/// between 0 and `fewestBareBytes`. Someone who writes 24576 has copied it from nvidia-smi, and means MiB.
int64_t parseMemory(std::string_view text);

/// Throws InputError, saying that this number needs a unit to be a size.
[[noreturn]] void refuseBareSize(const std::string& number);

/// `text` trimmed, and with the no-break spaces that web pages and spreadsheets put into numbers changed to
/// ordinary ones.
std::string withPlainSpaces(std::string_view text);

}  // namespace layerlane
