#include "core/checkpoint/hub/hub_cache.h"

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

constexpr std::string_view modelFolderPrefix = "models--";
constexpr size_t commitLength = 40;

}  // namespace

bool isHubHash(std::string_view text) {
    return !text.empty() && text.size() <= 128 &&
           text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

HubCacheFolder HubCacheFolder::of(const std::filesystem::path& cache, const std::string& id) {
    return HubCacheFolder(cache / concat(modelFolderPrefix, join(split(id, '/'), "--")));
}

std::string HubCacheFolder::id() const {
    const std::string name = utf8(path_.filename());
    if (!name.starts_with(modelFolderPrefix)) return "";
    std::string text = name.substr(modelFolderPrefix.size());
    if (const size_t slash = text.find("--"); slash != std::string::npos) text.replace(slash, 2, "/");
    return text;
}

std::filesystem::path HubCacheFolder::lockFile(const std::string& etag) const {
    return path_.parent_path() / ".locks" / path_.filename() / (etag + ".lock");
}

std::string HubCacheFolder::commitOf(const std::string& revision) const {
    if (revision.size() == commitLength && isHubHash(revision)) return revision;
    const std::filesystem::path reference = path_ / "refs" / pathFromUtf8(revision);
    if (!isFile(reference)) return "";
    const std::string commit(trimmed(readTextFile(reference)));
    return isHubHash(commit) ? commit : "";
}

void HubCacheFolder::noteCommit(const std::string& revision, const std::string& commit) const {
    const std::filesystem::path reference = path_ / "refs" / pathFromUtf8(revision);
    createFolder(reference.parent_path());
    writeTextFile(reference, commit);
}

bool HubCacheFolder::isKnownAbsent(const std::string& commit, const std::string& name) const {
    return isFile(path_ / ".no_exist" / commit / pathFromUtf8(name));
}

void HubCacheFolder::noteAbsent(const std::string& commit, const std::string& name) const {
    const std::filesystem::path marker = path_ / ".no_exist" / commit / pathFromUtf8(name);
    try {
        createFolder(marker.parent_path());
        writeTextFile(marker, "");
    } catch (const Error&) {
        return;  // A cache that cannot be written only means asking again next time.
    }
}

void HubCacheFolder::forgetAbsences(const std::string& commit) const {
    std::error_code ignored;
    if (isHubHash(commit)) std::filesystem::remove_all(systemPath(path_ / ".no_exist" / commit), ignored);
}

void HubCacheFolder::link(const std::string& etag, const std::string& commit, const std::string& name,
                          Linking how) const {
    const std::filesystem::path file = snapshot(commit) / pathFromUtf8(name);
    createFolder(file.parent_path());
    std::error_code error;
    if (!isFile(file)) std::filesystem::remove(systemPath(file), error);  // A link whose blob was deleted.
    if (how.makesLinks)
        std::filesystem::create_symlink(blob(etag).lexically_relative(file.parent_path()), systemPath(file),
                                        error);
    // Where links are not supported, the snapshot holds the file itself.
    if (!isFile(file)) {
        const std::filesystem::path moved = systemPath(blob(how.isNewBlob ? etag : etag + ".incomplete"));
        if (!how.isNewBlob) {
            std::filesystem::copy_file(systemPath(blob(etag)), moved,
                                       std::filesystem::copy_options::overwrite_existing, error);
        }
        if (how.isNewBlob || !error) std::filesystem::rename(moved, systemPath(file), error);
    }
    if (!isFile(file))
        throw Error(
            concat("Cannot create ", utf8(file), ": ", error.message(), ". Check the folder's permissions."));
}

}  // namespace layerlane
