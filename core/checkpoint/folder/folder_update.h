#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/base/platform/shared_files.h"
#include "core/base/progress.h"

namespace layerlane {

/// Replaces several files of a folder together. Until commit(), and if that fails, the folder's files are as
/// they were. One update of a folder goes on at a time.
class FolderUpdate {
public:
    FolderUpdate(std::filesystem::path folder, const Progress& progress);
    ~FolderUpdate();
    FolderUpdate(const FolderUpdate&) = delete;
    FolderUpdate& operator=(const FolderUpdate&) = delete;

    /// Where to write what is to have that name, which may lie in a subfolder.
    std::filesystem::path draftOf(const std::string& name) const;

    /// Takes away the old files in order, and then brings in the new ones in order. So that a crash cannot
    /// leave a mixture that loads, the file that readers begin with should be the first to go and the last to
    /// come. The `kept` files go into a new folder, set-aside-N, and their new names are returned.
    std::vector<std::string> commit(const std::vector<std::string>& going,
                                    const std::vector<std::string>& kept,
                                    const std::vector<std::string>& coming);

private:
    std::filesystem::path folder_;
    bool madeFolder_;
    std::optional<FileLock> lock_;
    std::filesystem::path drafts_;
};

}  // namespace layerlane
