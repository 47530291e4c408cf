#include <random>
#include <utility>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/strings.h"

namespace layerlane {

std::filesystem::path AtomicFile::temporaryBeside(const std::filesystem::path& path) {
    return path.parent_path() / concat(".layerlane-", std::random_device()(), ".incomplete");
}

void AtomicFile::refuse(const std::filesystem::path& path, const std::string& reason) {
    throw InputError(concat("Cannot write ", utf8(path), ": ", reason));
}

void AtomicFile::fail() const {
    const std::string cause = native::lastError();
    throw Error(concat("Cannot write ", utf8(path_), ": ", cause,
                       ". What was there is unchanged; free some space or choose another place."));
}

AtomicFile::~AtomicFile() {
    native::close(handle_);
    if (std::error_code ignored; named_) std::filesystem::remove(temporary_, ignored);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
    if (observer_) observer_(bytes);
    if (!native::writeAt(handle_, size_, bytes)) fail();
    size_ += std::ssize(bytes);
}

void AtomicFile::commit() {
    if (!native::flush(handle_)) fail();
    named_ = named_ || takeTemporaryName();
    if (!named_) fail();
    native::close(std::exchange(handle_, native::none));
    if (!native::replace(temporary_, path_)) fail();
    named_ = false;
}

}  // namespace layerlane
