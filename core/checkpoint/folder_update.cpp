#include "core/checkpoint/folder_update.h"

#include <random>
#include <utility>

#include "core/base/strings.h"
#include "core/platform/file.h"

namespace layerlane {

FolderUpdate::FolderUpdate(std::filesystem::path folder, const Progress& progress)
    : folder_(std::move(folder)), madeFolder_(!isFolder(folder_)), drafts_(folder_ / ".layerlane-saving") {
    try {
        createFolder(folder_);
        lock_.emplace(folder_, [&] { progress.report("Waiting for another save", 0, 0); });
        // What a killed process left.
        std::error_code ignored;
        std::filesystem::remove_all(systemPath(drafts_), ignored);
        createFolder(drafts_);
    } catch (const Cancelled&) {
        throw;
    } catch (const Error& error) {
        throw InputError(error.what());
    }
}

FolderUpdate::~FolderUpdate() {
    std::error_code ignored;
    std::filesystem::remove_all(systemPath(drafts_), ignored);
    // This fails unless it is empty.
    if (madeFolder_) std::filesystem::remove(systemPath(folder_), ignored);
}

std::filesystem::path FolderUpdate::draftOf(const std::string& name) const {
    return drafts_ / pathFromUtf8(name);
}

void FolderUpdate::commit(const std::vector<std::string>& going, const std::vector<std::string>& coming) {
    // Not among the drafts, so that nothing ever clears it away after a crash.
    const std::filesystem::path aside = folder_ / concat("replaced-", std::random_device()());
    createFolder(aside);
    std::vector<std::pair<std::filesystem::path, std::filesystem::path>> moves;
    moves.reserve(going.size() + coming.size());
    const auto inFolder = [this](const std::string& name) {
        return systemPath(folder_ / pathFromUtf8(name));
    };
    for (const std::string& name : going)
        moves.emplace_back(inFolder(name), systemPath(aside / pathFromUtf8(name)));
    for (const std::string& name : coming) moves.emplace_back(systemPath(draftOf(name)), inFolder(name));

    std::error_code error;
    std::error_code ignored;
    for (size_t done = 0; done < moves.size(); ++done) {
        std::filesystem::rename(moves[done].first, moves[done].second, error);
        if (!error) continue;
        while (done-- > 0) std::filesystem::rename(moves[done].second, moves[done].first, ignored);
        const bool isRestored = std::filesystem::remove(systemPath(aside), ignored);
        throw Error(concat("Cannot replace the files in ", utf8(folder_), ": ", error.message(),
                           ". What was there is ", isRestored ? "unchanged" : "partly in " + utf8(aside),
                           "; choose another place."));
    }
    std::filesystem::remove_all(systemPath(aside), ignored);
}

}  // namespace layerlane
