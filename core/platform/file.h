#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

namespace layerlane {

std::string utf8(const std::filesystem::path& path);
std::filesystem::path pathFromUtf8(std::string_view text);

/// These follow links, and answer false rather than throw where the path cannot be examined.
bool isFile(const std::filesystem::path& path);
bool isFolder(const std::filesystem::path& path);

/// Whether `name`, taken from a file, is a relative path that cannot lead out of its folder.
bool staysInsideFolder(std::string_view name);

/// A file open for reading at any offset, from any thread.
class InputFile {
public:
    /// Direct reads start at, cover, and go to multiples of this.
    static constexpr int64_t directAlignment = 4096;

    explicit InputFile(std::filesystem::path path);
    virtual ~InputFile();
    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;

    const std::filesystem::path& path() const { return path_; }
    /// The length when the file was opened.
    int64_t size() const { return size_; }

    /// Fills `buffer` or throws.
    void read(int64_t offset, std::span<std::byte> buffer) const;
    std::string readString(int64_t offset, int64_t length) const;
    /// Fills `buffer` past the page cache, or as much of it as the file has. False if the system refuses.
    virtual bool readDirect(int64_t offset, std::span<std::byte> buffer) const;

    /// Text that changes whenever the file's contents may have.
    std::string identity() const;
    /// A number for the file system that holds it.
    uint64_t volume() const;
    /// Whether it lives on only because it is open.
    bool isDeleted() const;

private:
    std::filesystem::path path_;
    intptr_t handle_;
    mutable std::once_flag openedDirect_;
    mutable intptr_t directHandle_ = -1;
    int64_t size_ = 0;
};

/// Writes beside `path` and replaces it on commit(), so that a failure leaves the old file whole.
class AtomicFile {
public:
    explicit AtomicFile(const std::filesystem::path& path);
    ~AtomicFile();
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;

    void write(std::span<const std::byte> bytes);
    void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
    void commit();

private:
    std::filesystem::path path_;
    std::filesystem::path temporary_;
    intptr_t handle_ = -1;
    /// Whether the file exists under the temporary name.
    bool named_ = false;
};

/// The file's text as UTF-8. UTF-16 is converted, and a byte order mark dropped.
std::string readTextFile(const std::filesystem::path& path);

void writeTextFile(const std::filesystem::path& path, std::string_view text);

/// Creates `path` and its parents unless they exist.
void createFolder(const std::filesystem::path& path);

}  // namespace layerlane
