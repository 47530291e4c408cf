#include "core/checkpoint/folder/folder_update.h"

#include <random>
#include <utility>

#include "core/base/platform/file.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

struct Move {
    std::filesystem::path from;
    std::filesystem::path to;
};

std::string unusedNameIn(const std::filesystem::path& folder, const char* start) {
    int number = 1;
    std::error_code ignored;
    while (exists(std::filesystem::symlink_status(systemPath(folder / concat(start, number)), ignored)))
        ++number;
    return concat(start, number);
}

/// Adds the folders that it had to create to `made`, outer ones first.
void createNoting(const std::filesystem::path& folder, std::vector<std::filesystem::path>& made) {
    if (isFolder(folder) || !folder.has_parent_path() || folder == folder.root_path()) return;
    createNoting(folder.parent_path(), made);
    std::error_code ignored;
    if (std::filesystem::create_directory(systemPath(folder), ignored)) made.push_back(folder);
}

/// After a failure it moves back what it can, and removes the folders that it made and that are then empty.
std::error_code moveAllOrNone(const std::vector<Move>& moves) {
    std::vector<std::filesystem::path> made;
    std::error_code error;
    std::error_code ignored;
    for (size_t done = 0; done < moves.size(); ++done) {
        createNoting(moves[done].to.parent_path(), made);
        std::filesystem::rename(systemPath(moves[done].from), systemPath(moves[done].to), error);
        if (!error) continue;
        while (done-- > 0)
            std::filesystem::rename(systemPath(moves[done].to), systemPath(moves[done].from), ignored);
        for (; !made.empty(); made.pop_back()) std::filesystem::remove(systemPath(made.back()), ignored);
        break;
    }
    return error;
}

}  // namespace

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
    std::filesystem::path draft = drafts_ / pathFromUtf8(name);
    createFolder(draft.parent_path());
    return draft;
}

std::vector<std::string> FolderUpdate::commit(const std::vector<std::string>& going,
                                              const std::vector<std::string>& kept,
                                              const std::vector<std::string>& coming) {
    // Not among the drafts, so that nothing ever clears it away after a crash.
    const std::filesystem::path aside = folder_ / concat("replaced-", std::random_device()());
    const std::string keeping = unusedNameIn(folder_, "set-aside-");
    std::vector<Move> moves;
    moves.reserve(going.size() + kept.size() + coming.size());
    std::vector<std::string> newNames;
    const auto inFolder = [this](const std::string& name) { return folder_ / pathFromUtf8(name); };
    for (const std::string& name : going) moves.push_back({inFolder(name), aside / pathFromUtf8(name)});
    for (const std::string& name : kept)
        moves.push_back({inFolder(name), inFolder(newNames.emplace_back(concat(keeping, "/", name)))});
    for (const std::string& name : coming) moves.push_back({draftOf(name), inFolder(name)});

    if (const std::error_code error = moveAllOrNone(moves)) {
        const bool isRestored = !isFolder(aside) && !isFolder(inFolder(keeping));
        throw Error(concat(
            "Cannot replace the files in ", utf8(folder_), ": ", error.message(), ". What was there is ",
            isRestored ? "unchanged" : "partly in " + utf8(isFolder(aside) ? aside : inFolder(keeping)),
            "; choose another place."));
    }
    std::error_code ignored;
    std::filesystem::remove_all(systemPath(aside), ignored);
    return newNames;
}

}  // namespace layerlane
