#include "core/platform/file.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/platform/native_file.h"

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

std::string decodedText(std::string bytes, const std::filesystem::path& path) {
    if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
    if (bytes.starts_with("\xFF\xFE")) return fromUtf16(std::string_view(bytes).substr(2), false, path);
    if (bytes.starts_with("\xFE\xFF")) return fromUtf16(std::string_view(bytes).substr(2), true, path);
    return bytes;
}

}  // namespace

bool isFile(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(systemPath(path), ignored);
}

bool isFolder(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_directory(systemPath(path), ignored);
}

bool isSameFileAsAny(const std::filesystem::path& path, const std::set<std::filesystem::path>& files) {
    std::error_code absent;
    return std::ranges::any_of(files, [&](const auto& file) {
        return std::filesystem::equivalent(systemPath(file), systemPath(path), absent);
    });
}

bool staysInsideFolder(std::string_view name) {
    const std::filesystem::path path = pathFromUtf8(name);
    return !name.empty() && name.find('\0') == std::string_view::npos && !path.has_root_path() &&
           std::ranges::all_of(path, native::isPlainName);
}

std::string readTextFile(const std::filesystem::path& path) {
    // A shell hands over a pipe for /dev/stdin or <(…).
    if (std::error_code ignored; std::filesystem::is_fifo(path, ignored))
        return decodedText(readPipe(path), path);
    return readTextFile(InputFile(path, InputFile::Watch::Nothing));
}

std::string readTextFile(const InputFile& file) {
    checkTextSize(file.path(), file.size());
    return decodedText(file.readString(0, file.size()), file.path());
}

void refuseStandIn(std::string_view start, const std::filesystem::path& path) {
    const std::string text = lowered(trimmed(start.substr(0, 64)));
    if (text.starts_with("version https://git-lfs")) {
        throw InputError(concat(utf8(path), " is a Git LFS pointer, not the file itself. ",
                                "Run 'git lfs pull' in its folder."));
    }
    for (const char* tag : {"<!doctype", "<html", "<head", "<body", "<?xml", "<error"}) {
        if (!text.starts_with(tag)) continue;
        throw InputError(concat(utf8(path), " is a web page, such as a failed download leaves. ",
                                "Download the file itself, logging in first if the site asks."));
    }
}

void writeTextFile(const std::filesystem::path& path, std::string_view text) {
    AtomicFile file(path);
    file.write(text);
    file.commit();
}

void createFolder(const std::filesystem::path& path) {
    std::error_code error;
    std::filesystem::create_directories(systemPath(path), error);
    if (error) {
        throw Error(concat("Cannot create the folder ", utf8(path), ": ", error.message(),
                           ". Check its permissions and the free space."));
    }
}

void requireFreeSpace(const std::filesystem::path& folder, int64_t bytes, const std::string& what) {
    std::error_code unknown;
    const std::filesystem::space_info space = std::filesystem::space(systemPath(folder), unknown);
    // Some network file systems report no capacity at all.
    if (unknown || space.capacity == 0 || std::cmp_greater_equal(space.available, bytes)) return;
    throw Error(concat("The disk that holds ", utf8(folder), " has ",
                       formatBytes(static_cast<int64_t>(space.available)), " free, and ", what, " needs ",
                       formatBytes(bytes), ". Free some space or choose another place."));
}

}  // namespace layerlane
