#pragma once

#include <zip.h>

#include <exception>
#include <functional>
#include <string>
#include <string_view>

#include "core/base/platform/file.h"

namespace layerlane {

/// An InputFile as a source for libzip. That asks for a few bytes at a time, and each read of a remote file
/// is a request, so this reads ahead.
class ZipSource {
public:
    /// Is shown each read that libzip makes. If it throws, the read fails.
    using Observer = std::function<void(int64_t offset, std::string_view bytes)>;

    explicit ZipSource(const InputFile& file) : file_(file) {}

    /// The archive, to be closed with zip_discard() while this still exists. Null if libzip cannot read it.
    zip_t* open();
    void observe(Observer observer) { observer_ = std::move(observer); }
    /// Throws whatever made a read fail, since an exception cannot pass through libzip.
    void rethrowFailure();

    /// As much of the range as the file has. Valid until the next read.
    std::string_view bytesAt(int64_t offset, int64_t length);

private:
    zip_int64_t answer(zip_source_cmd_t command, void* data, zip_uint64_t length);
    zip_int64_t read(char* buffer, zip_uint64_t length);

    const InputFile& file_;
    int64_t position_ = 0;
    std::string piece_;
    int64_t pieceStart_ = 0;
    Observer observer_;
    std::exception_ptr failure_;
    zip_error_t error_{};
};

}  // namespace layerlane
