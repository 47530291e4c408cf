#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/base/progress.h"
#include "core/checkpoint/http.h"

namespace layerlane {

struct HubSettings {
    std::string endpoint;
    std::filesystem::path cache;
    std::string token;
    bool offline = false;

    /// From the variables and files that huggingface_hub reads.
    static HubSettings fromEnvironment();
};

/// The main branch of a model on the Hugging Face Hub, seen through the standard cache. What is cached is
/// used without asking the Hub, and what is missing comes from the same commit.
class HubRepository {
public:
    HubRepository(std::string id, HubSettings settings, Progress progress);

    /// Downloads the config if need be, and returns the folder that holds it and everything fetched later.
    std::filesystem::path fetchConfig();
    /// Each is optional in a repository.
    void fetchTokenizer();
    void fetchGenerationConfig();
    void fetchWeights();

private:
    struct RemoteFile {
        std::string commit;
        std::string etag;
        std::optional<int64_t> size;
    };

    std::filesystem::path snapshot() const { return folder_ / "snapshots" / commit_; }
    std::filesystem::path absenceMarker(const std::string& name) const;
    bool isCached(const std::string& name) const;
    /// False if the repository has no such file.
    bool fetch(const std::string& name);
    void fetchOptional(const std::string& name);
    HttpRequest requestFor(const std::string& name) const;
    std::optional<RemoteFile> describe(const std::string& name) const;
    void download(const std::string& name, const RemoteFile& remote, const std::filesystem::path& to) const;
    [[noreturn]] void refuse(const std::string& name, const HttpResponse& response) const;

    std::string id_;
    HubSettings settings_;
    Progress progress_;
    std::filesystem::path folder_;
    std::string commit_;
};

}  // namespace layerlane
