#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"

namespace layerlane {

TemporaryFolder::TemporaryFolder() : TemporaryFolder(environmentVariable("TMPDIR").value_or("/tmp")) {}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
    std::string name = parent / "layerlane-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) {
        throw Error(concat("Cannot create a folder in ", parent.string(), ": ",
                           std::generic_category().message(errno),
                           ". Set TMPDIR and LAYERLANE_CACHE to folders that you can write to."));
    }
    path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

}  // namespace layerlane
