#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane::protocol {

/// A folder of the engine's computer, for a window that cannot see it.
struct FolderListing {
    struct Entry {
        std::string name;
        bool isFolder = false;
        int64_t bytes = 0;
    };

    /// Absolute; empty if it cannot be read.
    std::string folder;
    /// The entry that was asked for, if the path was a file's.
    std::string file;
    /// Folders first, by name.
    std::vector<Entry> entries;
    /// Why there are no entries, or not all of them.
    std::string problem;

    static FolderListing of(const std::string& path);

    Json toJson() const;
    static FolderListing fromJson(const JsonView& view);
};

/// Reads ~ as the working folder, since ssh starts the engine at home.
std::string withoutTilde(const std::string& path);

}  // namespace layerlane::protocol
