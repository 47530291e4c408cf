#include "core/base/platform/text_stream.h"

#include <unicode/ucnv.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "core/base/control_characters.h"
#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

constexpr int64_t largestTextFile = 256 * mebibyte;

}  // namespace

void checkTextSize(const std::filesystem::path& path, int64_t bytes) {
    if (bytes <= largestTextFile) return;
    throw InputError(concat(utf8(path), " is over ", formatBytes(largestTextFile),
                            ", too large for the text file expected here. Check that it is the right file."));
}

std::string decodedText(std::string bytes, const std::filesystem::path& path) {
    checkTextSize(path, std::ssize(bytes));
    const auto length = static_cast<int32_t>(bytes.size());
    UErrorCode status = U_ZERO_ERROR;
    int32_t markBytes = 0;
    const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), length, &markBytes, &status);
    if (encoding == nullptr) return bytes;

    const std::unique_ptr<UConverter, decltype(&ucnv_close)> converter(ucnv_open(encoding, &status),
                                                                       &ucnv_close);
    ucnv_setToUCallBack(converter.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    std::string text(bytes.size() + bytes.size() / 2, '\0');
    const int32_t written =
        ucnv_toAlgorithmic(UCNV_UTF8, converter.get(), text.data(), static_cast<int32_t>(text.size()),
                           bytes.data() + markBytes, length - markBytes, &status);
    if (status > U_ZERO_ERROR)
        throw InputError(concat(utf8(path), " starts as ", encoding, " but is not. Save it as UTF-8."));
    text.resize(static_cast<size_t>(written));
    return text;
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
