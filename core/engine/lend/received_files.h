#pragma once

#include <deque>
#include <filesystem>
#include <optional>

#include "core/base/platform/shared_files.h"
#include "core/checkpoint/model_reference.h"
#include "core/checkpoint/sharing/partial_copy.h"
#include "core/link/link.h"

namespace layerlane {

/// The folder that holds what has been sent to this computer under that name. Computers may share a home.
std::filesystem::path folderOfSentFiles(const JsonView& host);

/// The model at a place that an order names; see placesOfOwnCopies().
ModelReference modelAt(const JsonView& place);

/// The files that one order::expect has announced, while their pieces come.
class ReceivedFiles {
public:
    /// Throws Error if the disk has no room for what is missing.
    ReceivedFiles(const JsonView& expectation, const Progress& progress);

    /// The reply to that order.
    const Json& missing() const { return missing_; }
    bool isComplete() const { return awaitedBytes_ <= 0; }
    void write(const Message& piece);

private:
    std::optional<FileLock> lock_;
    std::deque<PartialCopy> copies_;
    Json missing_;
    int64_t awaitedBytes_ = 0;
};

}  // namespace layerlane
