#include "core/checkpoint/file_store.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {

std::shared_ptr<const InputFile> FileStore::require(const std::string& name, const std::string& namedBy) {
    if (auto file = open(name)) return file;
    throw InputError(concat(utf8(pathOf(name)), " is missing", namedBy.empty() ? "" : ", though " + namedBy,
                            ". ", adviceOnAbsence(name)));
}

bool LocalFiles::has(const std::string& name, bool /*cheaply*/) {
    // A link that leads nowhere counts, so that it is reported rather than passed over.
    std::error_code ignored;
    return isFile(pathOf(name)) ||
           (std::filesystem::is_symlink(systemPath(pathOf(name)), ignored) && !isFolder(pathOf(name)));
}

std::shared_ptr<const InputFile> LocalFiles::open(const std::string& name) {
    return isFile(pathOf(name)) ? std::make_shared<const InputFile>(pathOf(name), watch_) : nullptr;
}

std::vector<std::string> LocalFiles::list(const std::string& subfolder) {
    std::vector<std::string> names;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(systemPath(pathOf(subfolder)), ignored)) {
        const std::string name = subfolder + utf8(entry.path().filename());
        if (has(name, true)) names.push_back(name);
    }
    std::ranges::sort(names);
    return names;
}

std::string LocalFiles::adviceOnAbsence(const std::string& name) const {
    std::error_code noLink;
    const std::filesystem::path target = std::filesystem::read_symlink(systemPath(pathOf(name)), noLink);
    if (noLink) return "Download or copy it into that folder.";
    return concat("It is a link to ", utf8(target), ", which is not there. Download it again, ",
                  "or copy the model with its links followed (cp -L).");
}

}  // namespace layerlane
