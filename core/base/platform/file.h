#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace layerlane {

std::string utf8(const std::filesystem::path& path);
std::filesystem::path pathFromUtf8(std::string_view text);
/// The same place, spelt so that std::filesystem and C libraries reach it however long it is. Not for
/// showing.
std::filesystem::path systemPath(const std::filesystem::path& path);

/// These follow links, and answer false rather than throw where the path cannot be examined.
bool isFile(const std::filesystem::path& path);
bool isFolder(const std::filesystem::path& path);

/// Whether `path` is, or leads to, one of the files.
bool isSameFileAsAny(const std::filesystem::path& path, const std::set<std::filesystem::path>& files);

/// Whether `name`, taken from a file, is a relative path that cannot lead out of its folder.
bool staysInsideFolder(std::string_view name);

/// A file open for reading at any offset, from any thread. Derived classes stand in for files that are
/// elsewhere, packed, or in another order.
class InputFile {
public:
    /// Direct reads start at, cover, and go to multiples of this.
    static constexpr int64_t directAlignment = 4096;

    /// Whether reads look out for the file's being changed or deleted meanwhile.
    enum class Watch : uint8_t { Changes, Nothing };

    explicit InputFile(std::filesystem::path path, Watch watch = Watch::Changes);
    virtual ~InputFile();
    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;

    const std::filesystem::path& path() const { return path_; }
    /// The length when the file was opened.
    int64_t size() const { return size_; }

    /// Fills `buffer` or throws.
    virtual void read(int64_t offset, std::span<std::byte> buffer) const;
    std::string readString(int64_t offset, int64_t length) const;
    /// Fills `buffer` past the page cache, or as much of it as the file has. False if the system refuses.
    virtual bool readDirect(int64_t offset, std::span<std::byte> buffer) const;

    /// Text that changes whenever the file's contents may have.
    virtual std::string identity() const;
    /// A number for the file system that holds it.
    virtual uint64_t volume() const;
    /// Whether it lives on only because it is open.
    virtual bool isDeleted() const;
    /// Whether each read is a request over the network.
    virtual bool isRemote() const { return false; }

protected:
    /// For a stand-in, which opens nothing and overrides read(). `path` names it in messages.
    InputFile(std::filesystem::path path, int64_t size) : path_(std::move(path)), size_(size) {}

private:
    void checkUnchanged() const;

    std::filesystem::path path_;
    intptr_t handle_ = -1;
    /// In nanoseconds, if it is watched.
    std::optional<int64_t> modified_;
    mutable std::atomic<bool> isKnownDeleted_ = false;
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

    /// What has been written so far.
    int64_t size() const { return size_; }
    /// From now on, shows `observer` whatever is written.
    void observe(std::function<void(std::span<const std::byte>)> observer) {
        observer_ = std::move(observer);
    }

private:
    static std::filesystem::path temporaryBeside(const std::filesystem::path& path);
    [[noreturn]] static void refuse(const std::filesystem::path& path, const std::string& reason);
    [[noreturn]] void fail() const;
    /// Until then, the file goes when its handle does.
    bool takeTemporaryName();

    std::filesystem::path path_;
    std::filesystem::path temporary_;
    intptr_t handle_ = -1;
    /// Whether the file exists under the temporary name.
    bool named_ = false;
    int64_t size_ = 0;
    std::function<void(std::span<const std::byte>)> observer_;
};

/// The file's text as UTF-8. UTF-16 is converted, and a byte order mark dropped.
std::string readTextFile(const std::filesystem::path& path);
std::string readTextFile(const InputFile& file);

/// Throws InputError if a file that begins so is what failed downloads leave: a Git LFS pointer or a web
/// page.
void refuseStandIn(std::string_view start, const std::filesystem::path& path);

void writeTextFile(const std::filesystem::path& path, std::string_view text);

/// Creates `path` and its parents unless they exist.
void createFolder(const std::filesystem::path& path);

/// Throws Error unless the disk that holds `folder` has so much room for `what`.
void requireFreeSpace(const std::filesystem::path& folder, int64_t bytes, const std::string& what);

}  // namespace layerlane
