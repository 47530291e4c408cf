#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

// For files that several processes, or several attempts, work on.
namespace layerlane {

/// Keeps other holders of a lock on the same file or folder waiting, until it goes or its process dies.
class FileLock {
public:
    /// Creates a file at `path` if nothing is there. Calls `whileWaiting`, which may throw, ten times a
    /// second.
    FileLock(const std::filesystem::path& path, const std::function<void()>& whileWaiting);
    ~FileLock();
    FileLock(const FileLock&) = delete;
    FileLock& operator=(const FileLock&) = delete;

private:
    intptr_t handle_;
};

/// A file that is written over several attempts, each going on from where the last one ended.
class ResumableFile {
public:
    explicit ResumableFile(std::filesystem::path path);
    ~ResumableFile();
    ResumableFile(const ResumableFile&) = delete;
    ResumableFile& operator=(const ResumableFile&) = delete;

    int64_t size() const { return size_; }
    void append(std::string_view bytes);
    void clear();
    /// Gives it its final name, once it is safely on the disk.
    void finishAs(const std::filesystem::path& path);

private:
    [[noreturn]] void fail() const;

    std::filesystem::path path_;
    intptr_t handle_;
    int64_t size_ = 0;
};

}  // namespace layerlane
