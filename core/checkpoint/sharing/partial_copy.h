#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "core/base/platform/native_file.h"
#include "core/checkpoint/sharing/byte_ranges.h"

namespace layerlane {

/// A copy of another computer's file that has its full length, and holes where its bytes have not been sent.
/// A journal lists those that have, so that sending goes on where it ended.
class PartialCopy {
public:
    /// `identity` is that of the original. What was sent of a file with another identity is forgotten. Throws
    /// Error.
    PartialCopy(std::filesystem::path path, std::filesystem::path journal, int64_t size,
                const std::string& identity);
    ~PartialCopy();
    PartialCopy(const PartialCopy&) = delete;
    PartialCopy& operator=(const PartialCopy&) = delete;

    /// Those of `wanted` that it lacks.
    ByteRanges missingOf(ByteRanges wanted) const;
    /// Throws Error.
    void write(int64_t offset, std::span<const std::byte> bytes);

private:
    /// False unless the journal is for that identity.
    bool readJournal(const std::string& heading);
    void note(const std::string& line);

    std::filesystem::path path_;
    std::filesystem::path journalPath_;
    int64_t size_;
    int64_t journalBytes_ = 0;
    ByteRanges present_;
    /// Opened by the first write.
    native::Handle file_ = native::none;
    native::Handle journal_ = native::none;
};

}  // namespace layerlane
