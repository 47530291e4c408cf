#include "core/inputs/media/preprocessor_settings.h"

#include "core/base/platform/file.h"
#include "core/base/platform/json_file.h"

namespace layerlane {

PreprocessorSettings::PreprocessorSettings(const std::filesystem::path& folder, const char* section) {
    const std::filesystem::path own = folder / "preprocessor_config.json";
    const std::filesystem::path shared = folder / "processor_config.json";
    const bool isShared = !isFile(own) && isFile(shared);
    const std::filesystem::path& path = isShared ? shared : own;
    source_ = utf8(path);
    if (isFile(path)) document_ = readJsonFile(path, DuplicateKeys::LastWins);
    if (isShared) document_ = Json(view()[section].json());
}

}  // namespace layerlane
