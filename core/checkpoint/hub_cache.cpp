#include "core/checkpoint/hub_cache.h"

#include <algorithm>
#include <map>

#include "core/base/json_view.h"
#include "core/base/strings.h"
#include "core/checkpoint/hub_address.h"
#include "core/checkpoint/model_folder.h"

namespace layerlane {
namespace {

constexpr std::string_view modelFolderPrefix = "models--";
constexpr size_t commitLength = 40;

std::vector<std::string> filesBelow(const std::filesystem::path& path) {
    const std::filesystem::path folder = systemPath(path);
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
        // lexically_relative() may give nothing after the prefix of a long path on Windows.
        const std::filesystem::path name = entry->path().native().substr(folder.native().size() + 1);
        if (isFile(entry->path())) names.push_back(utf8(name.generic_u8string()));
    }
    std::ranges::sort(names);
    return names;
}

/// The files that the checkpoint consists of, be they there or not.
std::vector<std::string> partsOfCheckpoint(const std::filesystem::path& snapshot, const std::string& name) {
    std::vector<std::string> parts;
    if (isShardIndexName(name)) {
        for (const std::string& shard : shardNames(snapshot / pathFromUtf8(name)))
            parts.push_back(subfolderOf(name) + shard);
    } else if (const auto shard = ShardName::parse(name)) {
        for (int64_t number = 1; number <= shard->count(); ++number) parts.push_back(shard->sibling(number));
    } else {
        parts.push_back(name);
    }
    return parts;
}

void addCachedFiles(CachedModel& model, const std::filesystem::path& snapshot,
                    const std::vector<std::string>& names) {
    for (const std::string& name : names) {
        std::error_code absent;
        const std::filesystem::path file = systemPath(snapshot / pathFromUtf8(name));
        const auto bytes = static_cast<int64_t>(std::filesystem::file_size(file, absent));
        if (absent) continue;
        model.bytes += bytes;
        model.downloaded = std::max(model.downloaded, std::filesystem::last_write_time(file, absent));
    }
}

void addSnapshot(std::vector<CachedModel>& models, HubAddress address,
                 const std::filesystem::path& snapshot) {
    const std::vector<std::string> names = filesBelow(snapshot);
    const std::vector<std::string> checkpoints = checkpointsAmong(names);
    const auto isWhole = [&](const std::string& checkpoint) {
        return std::ranges::all_of(partsOfCheckpoint(snapshot, checkpoint), [&](const std::string& part) {
            return std::ranges::binary_search(names, part);
        });
    };
    const auto add = [&](const std::vector<std::string>& files, bool hasWeights, std::string type) {
        models.push_back(
            {address.text(), std::move(type), 0, hasWeights, std::filesystem::file_time_type::min()});
        addCachedFiles(models.back(), snapshot, files);
    };
    const bool isPipeline = std::ranges::binary_search(names, model_file::pipelineIndex);
    const bool hasUsual = !checkpoints.empty() && isUsualWeightsName(checkpoints.front());
    if (isPipeline || hasUsual ||
        (checkpoints.empty() && std::ranges::binary_search(names, model_file::config))) {
        const ModelFolder folder(snapshot);
        add(names,
            isPipeline ? !checkpoints.empty() && std::ranges::all_of(checkpoints, isWhole)
                       : hasUsual && isWhole(checkpoints.front()),
            isPipeline ? "diffusers"
                       : JsonView(folder.config(), model_file::config)["model_type"].textOr(""));
        return;
    }
    for (const std::string& checkpoint : checkpoints) {
        address.file = checkpoint;
        add(partsOfCheckpoint(snapshot, checkpoint), isWhole(checkpoint),
            checkpoint.ends_with(".gguf") ? "gguf" : "");
    }
}

std::string idOfCacheFolder(const std::string& name) {
    if (!name.starts_with(modelFolderPrefix)) return "";
    std::string id = name.substr(modelFolderPrefix.size());
    if (const size_t slash = id.find("--"); slash != std::string::npos) id.replace(slash, 2, "/");
    return id;
}

}  // namespace

bool isHubHash(std::string_view text) {
    return !text.empty() && text.size() <= 128 &&
           text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

HubCacheFolder HubCacheFolder::of(const std::filesystem::path& cache, const std::string& id) {
    return HubCacheFolder(cache / concat(modelFolderPrefix, join(split(id, '/'), "--")));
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

std::vector<CachedModel> listCachedModels(const std::filesystem::path& cache) {
    std::vector<CachedModel> models;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(systemPath(cache), ignored)) {
        const std::string id = idOfCacheFolder(utf8(entry.path().filename()));
        if (!isHubId(id)) continue;
        const HubCacheFolder folder(entry.path());
        for (const auto& snapshot :
             std::filesystem::directory_iterator(folder.path() / "snapshots", ignored)) {
            try {
                const std::string commit = utf8(snapshot.path().filename());
                std::string revision = commit;
                for (const std::string& name : filesBelow(folder.path() / "refs")) {
                    if (revision != "main" && folder.commitOf(name) == commit) revision = name;
                }
                if (isHubHash(commit)) addSnapshot(models, {id, revision}, snapshot.path());
            } catch (const Error&) {
                continue;
            }
        }
    }
    std::ranges::sort(models, [](const CachedModel& a, const CachedModel& b) {
        return std::tie(b.downloaded, a.address) < std::tie(a.downloaded, b.address);
    });
    return models;
}

}  // namespace layerlane
