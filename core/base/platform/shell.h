#pragma once

#include <string_view>

// How a command is spelled for the user to type: in a POSIX shell, or on Windows in PowerShell.
namespace layerlane::shell {

#ifdef _WIN32
constexpr std::string_view python = "python";
constexpr std::string_view quoteInQuotes = "''";
#else
constexpr std::string_view python = "python3";
constexpr std::string_view quoteInQuotes = R"('\'')";
#endif

}  // namespace layerlane::shell
