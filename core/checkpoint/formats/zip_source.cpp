#include "core/checkpoint/formats/zip_source.h"

#include <algorithm>
#include <new>
#include <utility>

#include "core/base/units.h"

namespace layerlane {

zip_t* ZipSource::open() {
    const auto callback = [](void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
        return static_cast<ZipSource*>(self)->answer(command, data, length);
    };
    zip_source_t* source = zip_source_function_create(callback, this, &error_);
    if (source == nullptr) throw std::bad_alloc();
    zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, &error_);
    if (archive == nullptr) zip_source_free(source);
    return archive;
}

void ZipSource::rethrowFailure() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

std::string_view ZipSource::bytesAt(int64_t offset, int64_t length) {
    length = std::min(length, file_.size() - offset);
    if (length <= 0) return {};
    const int64_t pieceEnd = pieceStart_ + std::ssize(piece_);
    if (offset < pieceStart_ || offset + length > pieceEnd) {
        // Pieces grow while reads follow each other, so a header costs little and a directory few requests.
        const bool follows = offset >= pieceStart_ && offset <= pieceEnd;
        const int64_t ahead =
            follows ? std::clamp<int64_t>(2 * std::ssize(piece_), 64 * kibibyte, 4 * mebibyte) : 512;
        // A little before it too, since libzip reads a header from its middle.
        const int64_t start = std::max<int64_t>(offset - 64, 0);
        piece_ = file_.readString(start, std::min(offset + std::max(length, ahead), file_.size()) - start);
        pieceStart_ = start;
    }
    return std::string_view(piece_).substr(offset - pieceStart_, length);
}

zip_int64_t ZipSource::answer(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = file_.size();
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_READ:
        return read(static_cast<char*>(data), length);
    case ZIP_SOURCE_SEEK: {
        const int64_t target = zip_source_seek_compute_offset(position_, file_.size(), data, length, &error_);
        if (target < 0) return -1;
        position_ = target;
        return 0;
    }
    case ZIP_SOURCE_TELL:
        return position_;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error_, data, length);
    default:
        return 0;  // There is nothing to open, close or free.
    }
}

zip_int64_t ZipSource::read(char* buffer, zip_uint64_t length) {
    try {
        if (!failure_) {
            const std::string_view bytes = bytesAt(position_, static_cast<int64_t>(length));
            if (observer_) observer_(position_, bytes);
            std::ranges::copy(bytes, buffer);
            position_ += std::ssize(bytes);
            return std::ssize(bytes);
        }
    } catch (...) {
        failure_ = std::current_exception();
    }
    zip_error_set(&error_, ZIP_ER_READ, 0);
    return -1;
}

}  // namespace layerlane
