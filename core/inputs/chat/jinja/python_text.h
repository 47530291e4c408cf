#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Python's string methods, on valid UTF-8.
namespace layerlane::jinja {

enum class Ends : uint8_t { Left, Right, Both };

/// Without `characters`, strips white space.
std::string_view stripped(std::string_view text, Ends ends, std::optional<std::string_view> characters = {});

/// A negative `mostSplits` is no limit.
std::vector<std::string_view> splitAt(std::string_view text, std::string_view separator, int64_t mostSplits);
std::vector<std::string_view> splitAtSpaces(std::string_view text, int64_t mostSplits);
/// Without the ends of the lines.
std::vector<std::string_view> splitAtLines(std::string_view text);

std::string replaced(std::string_view text, std::string_view from, std::string_view to, int64_t mostTimes);
std::string capitalized(std::string_view text);
/// Capitalises each word. One starts the text, and one follows each character that `partsWords`.
std::string titled(std::string_view text, const std::function<bool(std::string_view)>& partsWords);

/// The text of a string literal, given what lies between its quotes.
std::string unescaped(std::string_view literal);

}  // namespace layerlane::jinja
