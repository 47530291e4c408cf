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
#include <vector>

namespace layerlane {

std::string utf8(const std::filesystem::path& path);
std::filesystem::path pathFromUtf8(std::string_view text);
/// The form of `path` to give to std::filesystem and C libraries, which works even if it is very long. Do not
/// show it to users.
std::filesystem::path systemPath(const std::filesystem::path& path);

/// These follow links, and answer false rather than throw where the path cannot be examined.
bool isFile(const std::filesystem::path& path);
bool isFolder(const std::filesystem::path& path);

/// Whether `path` is, or leads to, one of the files.
bool isSameFileAsAny(const std::filesystem::path& path, const std::set<std::filesystem::path>& files);

/// Whether `name` is a relative path that cannot lead out of the folder that it is joined to. Check every
/// file name that comes from a model's files with this.
bool staysInsideFolder(std::string_view name);

/// The bytes of a file from `begin` up to `end`.
struct SourceRange {
    std::filesystem::path path;
    int64_t begin = 0;
    int64_t end = 0;
};

/// A file that is open for reading at any offset, from any thread. Subclasses give the same access to data
/// that is on the Hub, compressed, or stored in another order.
class InputFile {
public:
    /// For readDirect(), the offset, the length and the buffer's address must all be multiples of this.
    static constexpr int64_t directAlignment = 4096;

    /// Whether each read checks that the file has not been changed or deleted since it was opened.
    enum class Watch : uint8_t { Changes, Nothing };

    explicit InputFile(std::filesystem::path path, Watch watch = Watch::Changes);
    virtual ~InputFile();
    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;

    const std::filesystem::path& path() const { return path_; }
    /// The length when the file was opened.
    int64_t size() const { return size_; }

    /// Fills all of `buffer` with the bytes from `offset` on. Throws if it cannot.
    virtual void read(int64_t offset, std::span<std::byte> buffer) const;
    std::string readString(int64_t offset, int64_t length) const;
    /// Like read(), but bypasses the page cache, and may stop short at the end of the file. Returns false if
    /// the system does not allow direct reads of this file.
    virtual bool readDirect(int64_t offset, std::span<std::byte> buffer) const;

    /// Appends the parts of real files that a read of those bytes may touch.
    virtual void listSources(int64_t offset, int64_t bytes, std::vector<SourceRange>& ranges) const {
        ranges.push_back({path_, offset, offset + bytes});
    }

    /// Text that changes whenever the file's contents may have.
    virtual std::string identity() const;
    /// A number that identifies the file system that holds it.
    virtual uint64_t volume() const;
    /// Whether it has been deleted, and can be read only because it is still open.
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
    /// Its modification time when it was opened, in nanoseconds; empty if it is not watched.
    std::optional<int64_t> modified_;
    mutable std::atomic<bool> isKnownDeleted_ = false;
    mutable std::once_flag openedDirect_;
    mutable intptr_t directHandle_ = -1;
    int64_t size_ = 0;
};

/// Writes a file that appears whole or not at all. The bytes go to a temporary file beside `path`, which
/// commit() renames over it. Without a commit(), the temporary file is discarded and any old file stays as it
/// was.
class AtomicFile {
public:
    explicit AtomicFile(const std::filesystem::path& path);
    ~AtomicFile();
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;

    void write(std::span<const std::byte> bytes);
    void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
    void commit();

    /// The number of bytes written so far.
    int64_t size() const { return size_; }
    /// Passes the bytes of every later write() to `observer` too.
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

/// Throws InputError if `start`, the first bytes of a file, shows it to be what a failed download leaves: a
/// Git LFS pointer or a web page.
void refuseStandIn(std::string_view start, const std::filesystem::path& path);

/// Replaces the file atomically, as AtomicFile does.
void writeTextFile(const std::filesystem::path& path, std::string_view text);

/// Creates `path` and its parents unless they exist.
void createFolder(const std::filesystem::path& path);

/// Throws Error unless the disk that holds `folder` has `bytes` free. `what` names the thing to be written in
/// the message.
void requireFreeSpace(const std::filesystem::path& folder, int64_t bytes, const std::string& what);

}  // namespace layerlane
