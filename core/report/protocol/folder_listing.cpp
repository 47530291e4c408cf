#include "core/report/protocol/folder_listing.h"

#include <algorithm>
#include <tuple>

#include "core/base/platform/file.h"
#include "core/base/strings.h"

namespace layerlane::protocol {
namespace {

constexpr size_t mostListedEntries = 10000;

void readEntries(const std::filesystem::path& folder, FolderListing& listing) {
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
        if (listing.entries.size() == mostListedEntries) {
            listing.problem =
                concat("Only ", mostListedEntries, " entries are shown. Type the path of any other.");
            break;
        }
        std::error_code broken;
        const bool isFolder = entry.is_directory(broken);
        const auto bytes = isFolder ? 0 : entry.file_size(broken);
        listing.entries.push_back(
            {utf8(entry.path().filename()), isFolder, broken ? 0 : static_cast<int64_t>(bytes)});
    }
    std::ranges::sort(listing.entries, {}, [](const FolderListing::Entry& entry) {
        return std::tuple(!entry.isFolder, lowered(entry.name), entry.name);
    });
}

}  // namespace

FolderListing FolderListing::of(const std::string& path) {
    FolderListing listing;
    try {
        std::filesystem::path folder =
            std::filesystem::absolute(pathFromUtf8(path.empty() ? "." : withoutTilde(path)))
                .lexically_normal();
        if (isFile(folder)) listing.file = utf8(folder.filename());
        if (!listing.file.empty() || !folder.has_filename()) folder = folder.parent_path();
        readEntries(folder, listing);
        listing.folder = utf8(folder.generic_u8string());
    } catch (const std::filesystem::filesystem_error& error) {
        return {.problem = concat("Cannot read ", path, ": ", error.code().message(), ".")};
    }
    return listing;
}

Json FolderListing::toJson() const {
    Json list = Json::array();
    for (const Entry& entry : entries)
        list.push_back({{"name", entry.name}, {"folder", entry.isFolder}, {"bytes", entry.bytes}});
    return {{"folder", folder}, {"file", file}, {"entries", std::move(list)}, {"problem", problem}};
}

FolderListing FolderListing::fromJson(const JsonView& view) {
    FolderListing listing{view["folder"].text(), view["file"].text(), {}, view["problem"].text()};
    for (const JsonView& entry : view["entries"].elements())
        listing.entries.push_back({entry["name"].text(), entry["folder"].flag(), entry["bytes"].integer()});
    return listing;
}

std::string withoutTilde(const std::string& path) {
    return path == "~" || path.starts_with("~/") ? "." + path.substr(1) : path;
}

}  // namespace layerlane::protocol
