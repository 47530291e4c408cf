#include "core/platform/file.h"

#include <algorithm>
#include <fstream>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"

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
        return utf8(std::filesystem::path(units));
    } catch (const std::exception&) {
        throw InputError(concat(utf8(path), " starts as UTF-16 but is not. Save it as UTF-8."));
    }
}

void checkTextSize(const std::filesystem::path& path, int64_t bytes) {
    if (bytes <= largestTextFile) return;
    throw InputError(concat(utf8(path), " is over ", formatBytes(largestTextFile),
                            ", too large for the text file expected here. Check that it is the right file."));
}

std::string readPipe(const std::filesystem::path& path) {
    std::ifstream pipe(path, std::ios::binary);
    std::string bytes;
    for (std::string piece(mebibyte, '\0'); pipe;) {
        pipe.read(piece.data(), std::ssize(piece));
        bytes.append(piece, 0, static_cast<size_t>(pipe.gcount()));
        checkTextSize(path, std::ssize(bytes));
    }
    return bytes;
}

std::string readWhole(const std::filesystem::path& path) {
    // A shell hands over a pipe for /dev/stdin or <(…).
    if (std::error_code ignored; std::filesystem::is_fifo(path, ignored)) return readPipe(path);
    const InputFile file(path);
    checkTextSize(path, file.size());
    return file.readString(0, file.size());
}

}  // namespace

std::string utf8(const std::filesystem::path& path) {
    const std::u8string text = path.u8string();
    return {text.begin(), text.end()};
}

std::filesystem::path pathFromUtf8(std::string_view text) {
    return std::u8string(text.begin(), text.end());
}

bool isFile(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored);
}

bool isFolder(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_directory(path, ignored);
}

bool staysInsideFolder(std::string_view name) {
    const std::filesystem::path path = pathFromUtf8(name);
    return !name.empty() && name.find('\0') == std::string_view::npos && !path.has_root_path() &&
           std::ranges::count(path, "..") == 0;
}

std::string InputFile::readString(int64_t offset, int64_t length) const {
    std::string bytes(static_cast<size_t>(length), '\0');
    read(offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

std::string readTextFile(const std::filesystem::path& path) {
    std::string bytes = readWhole(path);
    if (bytes.starts_with("\xEF\xBB\xBF")) return bytes.substr(3);
    if (bytes.starts_with("\xFF\xFE")) return fromUtf16(std::string_view(bytes).substr(2), false, path);
    if (bytes.starts_with("\xFE\xFF")) return fromUtf16(std::string_view(bytes).substr(2), true, path);
    return bytes;
}

void writeTextFile(const std::filesystem::path& path, std::string_view text) {
    AtomicFile file(path);
    file.write(text);
    file.commit();
}

void createFolder(const std::filesystem::path& path) {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error) {
        throw Error(concat("Cannot create the folder ", utf8(path), ": ", error.message(),
                           ". Check its permissions and the free space."));
    }
}

}  // namespace layerlane
