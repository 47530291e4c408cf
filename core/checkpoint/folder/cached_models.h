#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/checkpoint/hub/hub_settings.h"

namespace layerlane {

/// A model that this machine has files of, in the Hub cache or in another program's folder.
struct CachedModel {
    /// What to open: a path, or a Hub id, with its revision unless that is main, and with a file where there
    /// is a choice.
    std::string address;
    /// As its config gives it; may be empty.
    std::string modelType;
    /// Of the files that are there.
    int64_t bytes = 0;
    /// False if opening it to run would download some.
    bool hasWeights = false;
    std::filesystem::file_time_type downloaded;
    /// Its folder or its file, by which it opens without the Hub.
    std::filesystem::path path;
};

/// The newest first. Asks no server, reads no weights, and passes over whatever is damaged.
std::vector<CachedModel> listCachedModels(
    const std::filesystem::path& cache = HubSettings::cacheFromEnvironment());

/// Where LM Studio and llama.cpp keep what they download, whether or not those folders exist.
std::vector<std::filesystem::path> foldersOfOtherPrograms();
/// The GGUFs below those folders, with the newest first. A file that lacks some of its parts is left out.
std::vector<CachedModel> listGgufsBelow(const std::vector<std::filesystem::path>& folders);

}  // namespace layerlane
