#include "core/checkpoint/folder/cached_models.h"

#include <algorithm>
#include <tuple>

#include "core/base/json_view.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/hub/hub_cache.h"
#include "core/checkpoint/hub_address.h"

namespace layerlane {
namespace {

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
        models.push_back({address.text(), std::move(type), 0, hasWeights,
                          std::filesystem::file_time_type::min(),
                          address.file.empty() ? snapshot : snapshot / pathFromUtf8(address.file)});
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

void sortNewestFirst(std::vector<CachedModel>& models) {
    std::ranges::sort(models, [](const CachedModel& a, const CachedModel& b) {
        return std::tie(b.downloaded, a.address) < std::tie(a.downloaded, b.address);
    });
}

}  // namespace

std::vector<CachedModel> listCachedModels(const std::filesystem::path& cache) {
    std::vector<CachedModel> models;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(systemPath(cache), ignored)) {
        const HubCacheFolder folder(entry.path());
        const std::string id = folder.id();
        if (!isHubId(id)) continue;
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
    sortNewestFirst(models);
    return models;
}

std::vector<std::filesystem::path> foldersOfOtherPrograms() {
    const auto folderIn = [](const char* variable) {
        return pathFromUtf8(environmentVariable(variable).value_or(""));
    };
#ifdef _WIN32
    const std::filesystem::path home = folderIn("USERPROFILE");
    const std::filesystem::path caches = folderIn("LOCALAPPDATA");
#else
    const std::filesystem::path home = folderIn("HOME");
    const std::filesystem::path caches = userCacheFolder();
#endif
    return {home / ".lmstudio" / "models", home / ".cache" / "lm-studio" / "models",
            environmentVariable("LLAMA_CACHE") ? folderIn("LLAMA_CACHE") : caches / "llama.cpp"};
}

std::vector<CachedModel> listGgufsBelow(const std::vector<std::filesystem::path>& folders) {
    std::vector<CachedModel> models;
    for (const std::filesystem::path& folder : folders) {
        std::vector<std::string> names = filesBelow(folder);
        std::erase_if(names, [](const std::string& name) { return !isGgufName(name); });
        for (const std::string& checkpoint : checkpointsAmong(names)) {
            const auto shard = ShardName::parse(checkpoint);
            if (shard && shard->count() > std::ssize(names)) continue;
            const std::vector<std::string> parts = partsOfCheckpoint(folder, checkpoint);
            if (!std::ranges::includes(names, parts)) continue;
            const std::filesystem::path path = folder / pathFromUtf8(checkpoint);
            models.push_back({utf8(path), "gguf", 0, true, std::filesystem::file_time_type::min(), path});
            addCachedFiles(models.back(), folder, parts);
        }
    }
    sortNewestFirst(models);
    return models;
}

}  // namespace layerlane
