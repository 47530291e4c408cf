#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/platform/file.h"

// As much of the zip format as PyTorch uses. Zip libraries do not tell where a member's bytes lie, which
// reading in place depends on, nor do they align them.
namespace layerlane {

struct FileRange {
    std::shared_ptr<const InputFile> file;
    int64_t offset = 0;
    int64_t bytes = 0;
};

class ZipReader {
public:
    struct Member {
        int64_t header = 0;
        int64_t packedBytes = 0;
        int64_t bytes = 0;
        uint16_t method = 0;
        bool isEncrypted = false;
    };

    /// Reads the directory.
    explicit ZipReader(std::shared_ptr<const InputFile> file);

    const std::map<std::string, Member>& members() const { return members_; }
    /// Where the member's plain bytes can be read.
    FileRange locate(const Member& member) const;

private:
    std::shared_ptr<const InputFile> file_;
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
