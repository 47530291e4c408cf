#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <string>

// How bytes become text, whether they come from a file, a pipe or standard input. `path` names them in
// errors.
namespace layerlane {

/// Throws InputError if that is more than any text of ours has.
void checkTextSize(const std::filesystem::path& path, int64_t bytes);

/// The bytes as UTF-8. If they start with a byte order mark, ICU converts them from the encoding that it
/// names, and damaged text is an InputError. Bytes without a mark are returned as they are.
std::string decodedText(std::string bytes, const std::filesystem::path& path);

/// All that is left of the stream, checked and decoded.
std::string readTextStream(std::istream& stream, const std::filesystem::path& path);

/// A prompt from the file of that name, or from standard input for "-". Its lines end in "\n" however they
/// were saved, and the break that ends the last one is dropped. Throws InputError unless it is text.
std::string readPromptFile(const std::string& name);

}  // namespace layerlane
