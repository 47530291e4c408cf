#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/base/progress.h"
#include "core/checkpoint/file_store.h"
#include "core/checkpoint/hub/hub_cache.h"
#include "core/checkpoint/hub/hub_client.h"
#include "core/checkpoint/hub_address.h"

namespace layerlane {

/// A revision of a model on the Hugging Face Hub, seen through the standard cache. What is cached is used
/// without asking the Hub, and what is missing comes from the same commit.
class HubRepository final : public FileStore {
public:
    HubRepository(HubAddress address, HubSettings settings, Progress progress);

    /// Until this is called, open() downloads JSON files only, and reads others where they are.
    void downloadWeights() { downloadsWeights_ = true; }
    /// Downloads it unless it is cached. False if the repository has no such file, or offline mode hides it.
    bool fetch(const std::string& name);
    /// The same for a file that a model need not have. If weights are cached and the Hub cannot be reached to
    /// ask, the cache is taken to be complete, as transformers takes it. Any other failure is an error.
    void fetchIfPossible(const std::string& name);
    /// Asks which commit the revision is now, uses that from here on, and forgets which files were absent.
    void refresh();

    /// Whether anything at all is known of this revision.
    bool isKnown() const { return !commit_.empty(); }
    const std::string& commit() const { return commit_; }
    bool isOffline() const { return settings_.offline; }

    std::filesystem::path folder() const override { return cache_.snapshot(commit_); }
    bool has(const std::string& name, bool cheaply) override;
    std::shared_ptr<const InputFile> open(const std::string& name) override;
    std::vector<std::string> list(const std::string& subfolder) override;
    std::string adviceOnAbsence(const std::string& name) const override;
    bool opensRemotely() const override { return !downloadsWeights_ && !settings_.offline; }

private:
    HubClient client() const;
    bool isCached(const std::string& name) const;
    bool holdsWeights() const;
    /// Nothing if it is absent.
    std::optional<HubClient::FileFacts> describe(const std::string& name);

    HubAddress address_;
    HubSettings settings_;
    Progress progress_;
    HubCacheFolder cache_;
    std::string commit_;
    std::map<std::string, HubClient::FileFacts> described_;
    bool downloadsWeights_ = false;
    bool isUnreachable_ = false;
};

}  // namespace layerlane
