#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/checkpoint/hub/hub_settings.h"

namespace layerlane {

/// A model that the Hub cache on this machine has files of.
struct CachedModel {
    /// What to open: a Hub id, with its revision unless that is main, and with a file where there is a
    /// choice.
    std::string address;
    /// As its config gives it; may be empty.
    std::string modelType;
    /// Of the files that are there.
    int64_t bytes = 0;
    /// False if opening it to run would download some.
    bool hasWeights = false;
    std::filesystem::file_time_type downloaded;
};

/// The newest first. Asks no server, reads no weights, and passes over whatever is damaged.
std::vector<CachedModel> listCachedModels(
    const std::filesystem::path& cache = HubSettings::cacheFromEnvironment());

}  // namespace layerlane
