#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/base/platform/file.h"

// Zip archives as PyTorch uses them: members are read in place, so they are written uncompressed and aligned.
namespace layerlane {

struct FileRange {
    std::shared_ptr<const InputFile> file;
    int64_t offset = 0;
    int64_t bytes = 0;
};

/// Finds an archive's members with libzip. Use it from one thread at a time.
///
/// minizip would not do: Debian 12's ignores the 64-bit sizes and offsets that files over 4 GB have.
class ZipReader {
public:
    struct Member {
        /// Its position in the directory.
        uint64_t index = 0;
        /// Roughly where its bytes start, and different for each member. Unlike locate(), it costs no read.
        int64_t estimatedOffset = 0;
        int64_t packedBytes = 0;
        int64_t bytes = 0;
        uint16_t method = 0;
        bool isEncrypted = false;
    };

    /// Reads the directory.
    explicit ZipReader(std::shared_ptr<const InputFile> file);
    ~ZipReader();

    const std::map<std::string, Member>& members() const { return members_; }
    /// Where the member's plain bytes can be read.
    FileRange locate(const Member& member) const;

private:
    class Archive;

    std::shared_ptr<const InputFile> file_;
    std::unique_ptr<Archive> archive_;
    std::map<std::string, Member> members_;
};

/// Writes members uncompressed, at multiples of 64 bytes, and always with 64-bit sizes.
class ZipWriter {
public:
    explicit ZipWriter(const std::filesystem::path& path) : file_(path) {}

    void add(const std::string& name, const std::function<void(AtomicFile&)>& write);
    void commit();

private:
    AtomicFile file_;
    std::string directory_;
    uint64_t members_ = 0;
};

}  // namespace layerlane
