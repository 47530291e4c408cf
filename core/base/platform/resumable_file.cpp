#include <utility>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/platform/shared_files.h"
#include "core/base/strings.h"

namespace layerlane {

ResumableFile::ResumableFile(std::filesystem::path path)
    : path_(std::move(path)), handle_(native::openToWrite(path_)) {
    if (handle_ == native::none) fail();
    size_ = native::statusOf(handle_).size;
}

ResumableFile::~ResumableFile() {
    native::close(handle_);
}

void ResumableFile::fail() const {
    const std::string cause = native::lastError();
    throw Error(concat("Cannot write ", utf8(path_), ": ", cause,
                       ". Check the folder's permissions and the free space, then try again."));
}

void ResumableFile::append(std::string_view bytes) {
    // At its own offset, so that two writers whom no lock kept apart still write the same file.
    if (!native::writeAt(handle_, size_, std::as_bytes(std::span(bytes)))) fail();
    size_ += std::ssize(bytes);
}

void ResumableFile::clear() {
    if (!native::makeEmpty(handle_)) fail();
    size_ = 0;
}

void ResumableFile::finishAs(const std::filesystem::path& path) {
    if (!native::flush(handle_)) fail();
    native::close(std::exchange(handle_, native::none));
    if (!native::replace(path_, path) && (!native::wasMissing() || !isFile(path))) fail();
}

}  // namespace layerlane
