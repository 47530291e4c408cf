#include "core/platform/text_stream.h"

#include <algorithm>
#include <iostream>

#include "core/base/control_characters.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/platform/file.h"

namespace layerlane {
namespace {

constexpr int64_t largestTextFile = 256 * mebibyte;

std::string fromUtf16(std::string_view bytes, bool bigEndian, const std::filesystem::path& path) {
    std::u16string units;
    for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
        const auto high = static_cast<unsigned char>(bytes[i + (bigEndian ? 0 : 1)]);
        const auto low = static_cast<unsigned char>(bytes[i + (bigEndian ? 1 : 0)]);
        units += static_cast<char16_t>(high * 256 + low);
    }
    try {
        // The path class holds the standard library's one transcoder that is not deprecated.
        const std::u8string text = std::filesystem::path(units).u8string();
        return {text.begin(), text.end()};
    } catch (const std::exception&) {
        throw InputError(concat(utf8(path), " starts as UTF-16 but is not. Save it as UTF-8."));
    }
}

}  // namespace

void checkTextSize(const std::filesystem::path& path, int64_t bytes) {
    if (bytes <= largestTextFile) return;
    throw InputError(concat(utf8(path), " is over ", formatBytes(largestTextFile),
                            ", too large for the text file expected here. Check that it is the right file."));
}

std::string decodedText(std::string bytes, const std::filesystem::path& path) {
    if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
    if (bytes.starts_with("\xFF\xFE")) return fromUtf16(std::string_view(bytes).substr(2), false, path);
    if (bytes.starts_with("\xFE\xFF")) return fromUtf16(std::string_view(bytes).substr(2), true, path);
    return bytes;
}

std::string readTextStream(std::istream& stream, const std::filesystem::path& path) {
    std::string bytes;
    for (std::string piece(mebibyte, '\0'); stream;) {
        stream.read(piece.data(), std::ssize(piece));
        bytes.append(piece, 0, static_cast<size_t>(stream.gcount()));
        checkTextSize(path, std::ssize(bytes));
    }
    return decodedText(std::move(bytes), path);
}

std::string readPromptFile(const std::string& name) {
    const std::string source = name == "-" ? "Standard input" : name;
    const std::string text =
        name == "-" ? readTextStream(std::cin, pathFromUtf8(source)) : readTextFile(pathFromUtf8(name));
    std::string prompt;
    prompt.reserve(text.size());
    for (std::string_view rest = text; !rest.empty();) {
        const size_t length = rest.starts_with("\r\n") ? 2 : firstCharacterBytes(rest);
        if (length == 0 || rest.front() == '\0') {
            throw InputError(concat(source, ": line ", std::ranges::count(prompt, '\n') + 1,
                                    " is not UTF-8 text. Save it as UTF-8."));
        }
        prompt += rest.front() == '\r' ? "\n" : rest.substr(0, length);
        rest.remove_prefix(length);
    }
    if (prompt.ends_with('\n')) prompt.pop_back();
    if (prompt.empty()) throw InputError(concat(source, " is empty. It should hold the prompt."));
    return prompt;
}

}  // namespace layerlane
