#include "core/base/platform/file.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "core/base/error.h"
#include "core/base/platform/native_file.h"
#include "core/base/platform/text_stream.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {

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
    if (std::error_code ignored; std::filesystem::is_fifo(path, ignored)) {
        std::ifstream pipe(path, std::ios::binary);
        return readTextStream(pipe, path);
    }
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
