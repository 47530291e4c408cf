#include "core/checkpoint/formats/tensor_cache.h"

#include <algorithm>
#include <chrono>

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

namespace fs = std::filesystem;

constexpr const char* limitVariable = "LAYERLANE_CONVERTED_LIMIT";
constexpr int64_t defaultLimit = 64 * gibibyte;
constexpr int64_t largestEntryHeader = 4 * kibibyte;
/// The cache never takes the last of a disk.
constexpr int64_t spaceLeftFree = 512 * mebibyte;

}  // namespace

TensorCache TensorCache::ofConvertedWeights() {
    const auto limit = environmentVariable(limitVariable);
    try {
        return {ownCacheFolder() / "converted", limit ? parseSize(*limit) : defaultLimit};
    } catch (const InputError& error) {
        throw InputError(concat(limitVariable, ": ", error.what()));
    }
}

fs::path TensorCache::fileFor(const std::string& key) const {
    return folder_ / concat(std::hash<std::string>()(key), ".safetensors");
}

std::vector<TensorLocation> TensorCache::fetch(const std::string& key, std::vector<TensorToWrite> tensors) {
    int64_t bytes = largestEntryHeader;
    for (TensorToWrite& tensor : tensors) {
        // The whole key is in the names, so that two keys with one hash cannot be confused.
        tensor.name = concat(key, " ", tensor.name);
        bytes += tensorBytes(tensor.dtype, tensor.shape).value_or(0);
    }
    const fs::path file = fileFor(key);
    std::vector<TensorLocation> found = open(file, tensors);
    if (!found.empty()) return found;

    createFolder(folder_);
    makeRoom(bytes);
    writeSafetensors(file, tensors);
    found = open(file, tensors);
    if (found.empty()) throw Error(concat(utf8(file), " was removed as soon as it was written."));
    // Another process may have been writing too.
    makeRoom(0);
    return found;
}

void TensorCache::remove(const std::string& key) const {
    std::error_code ignored;
    fs::remove(fileFor(key), ignored);
}

std::vector<TensorLocation> TensorCache::open(const fs::path& file,
                                              const std::vector<TensorToWrite>& tensors) {
    TensorIndex index;
    try {
        // Entries never change, though their times are set at each use.
        if (isFile(file))
            index = readSafetensors(std::make_shared<const InputFile>(file, InputFile::Watch::Nothing));
    } catch (const InputError&) {
        return {};
    }
    std::vector<TensorLocation> found;
    for (const TensorToWrite& tensor : tensors) {
        const auto stored = index.find(tensor.name);
        if (stored == index.end() || stored->second.dtype != tensor.dtype ||
            stored->second.shape != tensor.shape)
            return {};
        found.push_back(stored->second);
    }
    std::error_code ignored;
    fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
    std::erase_if(handedOut_[file], [](const auto& handle) { return handle.expired(); });
    handedOut_[file].push_back(found.front().file);
    return found;
}

void TensorCache::makeRoom(int64_t bytes) const {
    std::multimap<fs::file_time_type, std::pair<fs::path, int64_t>> unused;
    int64_t held = 0;
    int64_t removable = 0;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
        const auto size = static_cast<int64_t>(entry.file_size(ignored));
        const auto used = entry.last_write_time(ignored);
        const bool isAbandoned = entry.path().extension() == ".incomplete" &&
                                 fs::file_time_type::clock::now() - used > std::chrono::hours(1);
        if (size < 0 || (entry.path().extension() != ".safetensors" && !isAbandoned)) continue;
        held += size;
        const auto handles = handedOut_.find(entry.path());
        if (handles != handedOut_.end() &&
            !std::ranges::all_of(handles->second, &std::weak_ptr<const InputFile>::expired))
            continue;
        unused.emplace(used, std::pair(entry.path(), size));
        removable += size;
    }

    const int64_t overLimit = held + bytes - limit_;
    const auto available = static_cast<int64_t>(fs::space(folder_, ignored).available);
    const int64_t overSpace = available < 0 || bytes == 0 ? 0 : bytes + spaceLeftFree - available;
    if (bytes > 0 && overLimit > removable) {
        throw Error(concat(utf8(folder_), " would pass its limit of ", formatBytes(limit_), ". Raise ",
                           limitVariable, "."));
    }
    if (overSpace > removable) {
        throw Error(
            concat("The disk that holds ", utf8(folder_),
                   " is nearly full. Free some space, or set LAYERLANE_CACHE to a folder on another."));
    }
    int64_t excess = std::max(overLimit, overSpace);
    for (auto oldest = unused.begin(); excess > 0 && oldest != unused.end(); ++oldest) {
        fs::remove(oldest->second.first, ignored);
        excess -= oldest->second.second;
    }
}

}  // namespace layerlane
