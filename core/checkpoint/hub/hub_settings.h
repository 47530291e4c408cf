#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace layerlane {

struct HubSettings {
    std::string endpoint;
    std::filesystem::path cache;
    std::string token;
    bool offline = false;
    /// Before the second attempt at a request. It doubles for each further one.
    std::chrono::milliseconds retryDelay{500};
    /// Whether HF_HUB_DISABLE_IMPLICIT_TOKEN is why there is no token.
    bool withholdsToken = false;
    /// Whether snapshots hold links to the blobs, where the file system has links, or else the files.
    bool makesLinks = true;

    /// From the variables and files that huggingface_hub reads.
    static HubSettings fromEnvironment();
    /// The cache alone, which needs no token to be read.
    static std::filesystem::path cacheFromEnvironment();
};

}  // namespace layerlane
