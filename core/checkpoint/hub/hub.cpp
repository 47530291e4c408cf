#include "core/checkpoint/hub/hub.h"

#include <algorithm>
#include <utility>

#include "core/base/log.h"
#include "core/base/platform/shared_files.h"
#include "core/base/strings.h"
#include "core/checkpoint/hub/hub_transfer.h"
#include "core/checkpoint/weight_names.h"

namespace layerlane {

HubRepository::HubRepository(HubAddress address, HubSettings settings, Progress progress)
    : address_(std::move(address)),
      settings_(std::move(settings)),
      progress_(std::move(progress)),
      cache_(HubCacheFolder::of(settings_.cache, address_.id)),
      commit_(cache_.commitOf(address_.revision)) {}

HubClient HubRepository::client() const {
    return {settings_, address_.id, commit_.empty() ? address_.revision : commit_, progress_.stop};
}

bool HubRepository::isCached(const std::string& name) const {
    return !commit_.empty() && staysInsideFolder(name) && isFile(pathOf(name));
}

std::optional<HubClient::FileFacts> HubRepository::describe(const std::string& name) {
    if (settings_.offline || !staysInsideFolder(name) || (isKnown() && cache_.isKnownAbsent(commit_, name)))
        return std::nullopt;
    if (!described_.contains(name)) described_[name] = client().describe(name);
    const HubClient::FileFacts& facts = described_[name];
    if (!isKnown() && !facts.commit.empty()) cache_.noteCommit(address_.revision, commit_ = facts.commit);
    if (!facts.etag.empty()) return facts;
    // The note is for good, and transformers believes it too.
    if (facts.isCertainlyAbsent && facts.commit == commit_) cache_.noteAbsent(commit_, name);
    return std::nullopt;
}

bool HubRepository::has(const std::string& name, bool cheaply) {
    return isCached(name) || (!cheaply && describe(name));
}

bool HubRepository::fetch(const std::string& name) {
    if (isCached(name)) return true;
    const auto facts = describe(name);
    if (!facts) return false;
    createFolder(cache_.lockFile(facts->etag).parent_path());
    const FileLock lock(cache_.lockFile(facts->etag),
                        [&] { progress_.report(concat("Waiting for another download of ", name), 0, 0); });
    if (isCached(name)) return true;
    const bool isNewBlob = !isFile(cache_.blob(facts->etag));
    if (isNewBlob) downloadFromHub(client(), name, *facts, cache_.blob(facts->etag), progress_);
    cache_.link(facts->etag, commit_, name, {settings_.makesLinks, isNewBlob});
    return true;
}

bool HubRepository::holdsWeights() const {
    const std::vector<std::string> names = LocalFiles(folder()).list(subfolderOf(address_.file));
    return isKnown() && std::ranges::any_of(names, [&](const std::string& name) {
               return (isWeightsName(name) || isGraphName(name)) && isCached(name);
           });
}

void HubRepository::fetchIfPossible(const std::string& name) {
    try {
        if (isUnreachable_ || !has(name, false)) return;
    } catch (const NetworkError& error) {
        if (!holdsWeights()) throw;
        isUnreachable_ = true;
        warn(concat("Going on with the files that are cached, as transformers would. ", error.what()));
        return;
    }
    fetch(name);
}

void HubRepository::refresh() {
    if (settings_.offline)
        throw InputError("A model cannot be refreshed in offline mode. Unset HF_HUB_OFFLINE.");
    const bool namesFile = !address_.file.empty() && !address_.file.ends_with('/');
    const std::string name = namesFile ? address_.file : address_.file + model_file::config;
    const std::string newest =
        HubClient(settings_, address_.id, address_.revision, progress_.stop).describe(name).commit;
    if (newest.empty()) {
        throw NetworkError(concat(settings_.endpoint, " does not say which commit ",
                                  inQuotes(address_.text()),
                                  " is (HTTP 404). Check the spelling, or try again."));
    }
    if (newest != cache_.commitOf(address_.revision)) cache_.noteCommit(address_.revision, newest);
    commit_ = newest;
    described_.clear();
    cache_.forgetAbsences(commit_);
}

std::shared_ptr<const InputFile> HubRepository::open(const std::string& name) {
    if (!staysInsideFolder(name)) return nullptr;
    // Only this way changes nothing, and so suits several threads.
    if (opensRemotely() && !isCached(name) && !name.ends_with(".json")) return openOnHub(client(), name);
    return fetch(name) ? std::make_shared<const InputFile>(pathOf(name)) : nullptr;
}

std::vector<std::string> HubRepository::list(const std::string& subfolder) {
    std::vector<std::string> cached =
        isKnown() ? LocalFiles(folder()).list(subfolder) : std::vector<std::string>();
    // Weights under their usual name leave nothing to choose.
    const bool suffices = std::ranges::any_of(
        cached, [&](const std::string& name) { return isUsualWeightsName(name) && isCached(name); });
    return settings_.offline || suffices ? cached : client().list(subfolder);
}

std::string HubRepository::adviceOnAbsence(const std::string& /*name*/) const {
    if (!settings_.offline)
        return concat(inQuotes(address_.id),
                      " lacks it on the Hub too. Check the name, or tell its publisher.");
    return concat("It is not in the cache at ", utf8(settings_.cache),
                  ", and offline mode is on. Check the name, or unset HF_HUB_OFFLINE.");
}

}  // namespace layerlane
