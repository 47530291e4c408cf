#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/platform/system.h"
#include "core/platform/temporary_folder.h"

namespace layerlane {

TemporaryFolder::TemporaryFolder() {
    const std::string parent = environmentVariable("TMPDIR").value_or("/tmp");
    std::string name = parent + "/layerlane-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) {
        throw Error(concat("Cannot create a folder in ", parent, ": ", std::generic_category().message(errno),
                           ". Set TMPDIR to a folder that you can write to."));
    }
    path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

}  // namespace layerlane
