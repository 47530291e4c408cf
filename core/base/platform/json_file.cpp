#include "core/base/platform/json_file.h"

namespace layerlane {
namespace {

Json parseJsonFile(std::string_view text, const std::filesystem::path& path, DuplicateKeys duplicates) {
    refuseStandIn(text, path);
    JsonCensus::of(text).requireModest(utf8(path));
    return parseJson(text, utf8(path), duplicates);
}

}  // namespace

Json readJsonFile(const InputFile& file, DuplicateKeys duplicates) {
    return parseJsonFile(readTextFile(file), file.path(), duplicates);
}

Json readJsonFile(const std::filesystem::path& path, DuplicateKeys duplicates) {
    return parseJsonFile(readTextFile(path), path, duplicates);
}

}  // namespace layerlane
