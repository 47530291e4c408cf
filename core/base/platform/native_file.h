#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

// What each system supplies for the classes of this folder. Failure is `none`, -1 or false, and lastError()
// then says why.
namespace layerlane::native {

using Handle = intptr_t;
constexpr Handle none = -1;

std::string lastError();
/// Whether that error says that the file system takes no such read.
bool wasRefused();
/// Whether it says that there is no such file.
bool wasMissing();

Handle openToRead(const std::filesystem::path& path);
/// The same file, past the page cache. By way of the handle, since its path may lead elsewhere by now.
Handle reopenDirect(Handle file);
/// Creates the file if need be, and keeps what it holds.
Handle openToWrite(const std::filesystem::path& path);
/// Takes `none` too.
void close(Handle file);

struct Status {
    bool isOrdinary = false;
    bool isDeleted = false;
    int64_t size = 0;
    /// In the system's own units.
    int64_t modified = 0;
    uint64_t volume = 0;
};

Status statusOf(Handle file);
std::string identityOf(Handle file);

/// How much was read: less than asked for is no failure, and 0 is the end of the file.
int64_t readAt(Handle file, int64_t offset, std::span<std::byte> buffer);
bool writeAt(Handle file, int64_t offset, std::span<const std::byte> bytes);
bool makeEmpty(Handle file);
bool flush(Handle file);
/// Renames `from` over whatever file is at `to`, which stays readable for those who have it open.
bool replace(const std::filesystem::path& from, const std::filesystem::path& to);

/// Whether the system takes this part of a path for a plain file or folder of just that name.
bool isPlainName(const std::filesystem::path& name);

}  // namespace layerlane::native
