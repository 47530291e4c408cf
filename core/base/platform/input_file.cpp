#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/strings.h"

namespace layerlane {

InputFile::InputFile(std::filesystem::path path, Watch watch)
    : path_(std::move(path)), handle_(native::openToRead(path_)) {
    if (handle_ == native::none) {
        const std::string cause = native::lastError();
        throw InputError(
            concat("Cannot open ", utf8(path_), ": ", cause, ". Check the path and its permissions."));
    }
    const native::Status status = native::statusOf(handle_);
    if (!status.isOrdinary) {
        native::close(handle_);
        throw InputError(concat(utf8(path_), " is not an ordinary file. Check the path."));
    }
    size_ = status.size;
    if (watch == Watch::Changes) modified_ = status.modified;
    isKnownDeleted_ = status.isDeleted;
}

InputFile::~InputFile() {
    native::close(handle_);
    native::close(directHandle_);
}

void InputFile::read(int64_t offset, std::span<std::byte> buffer) const {
    while (!buffer.empty()) {
        const int64_t count = native::readAt(handle_, offset, buffer);
        if (count < 0) {
            const std::string cause = native::lastError();
            throw Error(concat("Cannot read ", utf8(path_), ": ", cause, ". Check the disk."));
        }
        if (count == 0) {
            throw InputError(concat(utf8(path_), " has become shorter since it was opened. ",
                                    "Restore it, then open the model again."));
        }
        offset += count;
        buffer = buffer.subspan(static_cast<size_t>(count));
    }
    checkUnchanged();
}

std::string InputFile::readString(int64_t offset, int64_t length) const {
    std::string bytes(static_cast<size_t>(length), '\0');
    read(offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

// After the read, since a writer stamps the file before its bytes can be seen.
void InputFile::checkUnchanged() const {
    if (!modified_) return;
    const native::Status status = native::statusOf(handle_);
    if (status.modified != *modified_ || status.size != size_) {
        throw InputError(
            concat(utf8(path_), status.size < size_ ? " has become shorter" : " has changed",
                   " since it was opened. Let whatever writes it finish, then open the model again."));
    }
    if (status.isDeleted && !isKnownDeleted_.exchange(true)) {
        warn(concat(utf8(path_), " has been deleted or replaced since it was opened. ",
                    "Its old contents stay in use until the model is closed."));
    }
}

bool InputFile::readDirect(int64_t offset, std::span<std::byte> buffer) const {
    const int64_t wanted = std::min<int64_t>(std::ssize(buffer), size_ - offset);
    if (handle_ == native::none) {
        read(offset, buffer.first(wanted));
        return true;
    }
    std::call_once(openedDirect_, [this] { directHandle_ = native::reopenDirect(handle_); });
    if (directHandle_ == native::none) return false;
    const int64_t count = native::readAt(directHandle_, offset, buffer);
    if (count < 0 && native::wasRefused()) return false;
    // An ordinary read finishes an interrupted one, or says what is wrong.
    const int64_t done = std::max<int64_t>(count, 0);
    if (done < wanted) read(offset + done, buffer.subspan(done, wanted - done));
    checkUnchanged();
    return true;
}

std::string InputFile::identity() const {
    return native::identityOf(handle_);
}

uint64_t InputFile::volume() const {
    return native::statusOf(handle_).volume;
}

bool InputFile::isDeleted() const {
    return native::statusOf(handle_).isDeleted;
}

}  // namespace layerlane
