#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace layerlane {

/// Commits and etags become file names, so nothing else may pass for one.
bool isHubHash(std::string_view text);

/// One repository's folder in the cache that huggingface_hub keeps.
class HubCacheFolder {
public:
    explicit HubCacheFolder(std::filesystem::path path) : path_(std::move(path)) {}
    static HubCacheFolder of(const std::filesystem::path& cache, const std::string& id);

    const std::filesystem::path& path() const { return path_; }
    /// The repository that the folder's name stands for; empty if it is not named like a model's.
    std::string id() const;
    std::filesystem::path snapshot(const std::string& commit) const { return path_ / "snapshots" / commit; }
    std::filesystem::path blob(const std::string& etag) const { return path_ / "blobs" / etag; }
    /// The one that huggingface_hub takes too.
    std::filesystem::path lockFile(const std::string& etag) const;

    /// Empty unless the revision has been seen, or is a commit.
    std::string commitOf(const std::string& revision) const;
    void noteCommit(const std::string& revision, const std::string& commit) const;
    bool isKnownAbsent(const std::string& commit, const std::string& name) const;
    void noteAbsent(const std::string& commit, const std::string& name) const;
    /// Drops the notes of absent files, so that the Hub is asked about them again.
    void forgetAbsences(const std::string& commit) const;

    struct Linking {
        bool makesLinks = true;
        /// Where no link is made, a blob that was just downloaded is moved. An older one is copied, since
        /// other snapshots may link to it.
        bool isNewBlob = false;
    };
    /// Makes a blob appear in a snapshot under that name.
    void link(const std::string& etag, const std::string& commit, const std::string& name, Linking how) const;

private:
    std::filesystem::path path_;
};

}  // namespace layerlane
