#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/formats/file_views.h"
#include "core/checkpoint/formats/zip.h"
#include "core/checkpoint/formats/zip_source.h"
#include "core/checkpoint/limits.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {
namespace {

/// A training checkpoint has an optimiser's tensors too.
constexpr int64_t mostZipMembers = 2 * checkpoint_limit::tensors;
constexpr int64_t memberHeaderBytes = 30;

[[noreturn]] void refuseTooManyMembers(const InputFile& file) {
    refuseExcess(file, mostZipMembers, "members in its archive");
}

/// The 64-bit number at `offset` in a record that starts with `mark`. Nothing for any other bytes.
std::optional<uint64_t> numberInRecord(std::string_view record, std::string_view mark, size_t offset) {
    uint64_t number = 0;
    if (!record.starts_with(mark) || record.size() < offset + sizeof number) return std::nullopt;
    std::memcpy(&number, &record[offset], sizeof number);
    return number;
}

/// Before libzip reads any entry, it takes memory for as many as a 64-bit end record claims. It tries each
/// such record that the file's tail points to.
void checkClaimedMembers(ZipSource& source, const InputFile& file, std::string_view tail) {
    constexpr std::string_view locator = "PK\6\7";
    uint64_t unclaimed = mostZipMembers;
    for (size_t at = tail.find(locator); at != std::string_view::npos; at = tail.find(locator, at + 1)) {
        const uint64_t record = numberInRecord(tail.substr(at), locator, 8).value_or(UINT64_MAX);
        if (std::cmp_greater(record, file.size())) continue;
        const uint64_t claimed =
            numberInRecord(source.bytesAt(static_cast<int64_t>(record), 40), "PK\6\6", 32).value_or(0);
        if (claimed > unclaimed) refuseTooManyMembers(file);
        unclaimed -= claimed;
    }
}

ZipReader::Member checkedMember(const InputFile& file, const zip_stat_t& entry, int64_t earlierBytes) {
    const auto checked = [&](uint64_t size, int64_t most) {
        if (std::cmp_greater(size, most)) refuseFile(file, "is damaged: a member is too large for the file");
        return static_cast<int64_t>(size);
    };
    // Deflate packs no better.
    constexpr int64_t bestCompression = 1032;
    const int64_t packed = checked(entry.comp_size, file.size());
    const int64_t most = entry.comp_method == ZIP_CM_STORE
                             ? packed
                             : std::min(packed, INT64_MAX / bestCompression) * bestCompression;
    return {.index = entry.index,
            .estimatedOffset = std::min(earlierBytes + memberHeaderBytes, file.size()),
            .packedBytes = packed,
            .bytes = checked(entry.size, most),
            .method = entry.comp_method,
            .isEncrypted = entry.encryption_method != ZIP_EM_NONE};
}

}  // namespace

/// An archive that is open in libzip, and is held to the limits of a checkpoint.
class ZipReader::Archive {
public:
    explicit Archive(const InputFile& file) : file_(file), source_(file) {
        // The records that end an archive lie within this, however long its comment.
        constexpr int64_t tailBytes = 65 * kibibyte;
        const std::string tail(source_.bytesAt(std::max<int64_t>(file.size() - tailBytes, 0), tailBytes));
        if (tail.find("PK\5\6") == std::string::npos)
            refuseFile(file, "is truncated: its archive has no directory at the end");
        checkClaimedMembers(source_, file, tail);

        source_.observe(
            [&file, total = int64_t{0}, entries = int64_t{0}](int64_t, std::string_view bytes) mutable {
                total += std::ssize(bytes);
                if (total > checkpoint_limit::headerBytes)
                    refuseExcess(file, checkpoint_limit::headerBytes, "bytes in its archive's directory");
                if (bytes.starts_with("PK\1\2") && ++entries > mostZipMembers) refuseTooManyMembers(file);
            });
        zip_.reset(source_.open());
        require(zip_ != nullptr, "is damaged: its archive's directory cannot be read");
    }

    std::map<std::string, Member> members() {
        std::map<std::string, Member> members;
        int64_t earlierBytes = 0;
        for (int64_t index = 0; index < zip_get_num_entries(zip_.get(), 0); ++index) {
            zip_stat_t entry{};
            require(zip_stat_index(zip_.get(), index, ZIP_FL_ENC_RAW, &entry) == 0,
                    "is damaged: its archive's directory cannot be read");
            const Member member = checkedMember(file_, entry, earlierBytes);
            earlierBytes = member.estimatedOffset + member.packedBytes;
            members.emplace(entry.name, member);
        }
        return members;
    }

    /// libzip has no call for this. Asked for the member's first byte, it reads the header and then that
    /// byte.
    int64_t offsetOf(const Member& member) {
        if (member.packedBytes == 0) return member.estimatedOffset;
        reads_.clear();
        source_.observe([this](int64_t offset, std::string_view) { reads_.push_back(offset); });
        const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> packed(
            zip_fopen_index(zip_.get(), member.index, ZIP_FL_COMPRESSED), &zip_fclose);
        char first = 0;
        const bool isRead = packed && zip_fread(packed.get(), &first, 1) == 1;
        require(isRead && isInMemberHeader(reads_.front()),
                "is damaged: a member's header is not where its archive's directory says");
        return reads_.back();
    }

private:
    /// libzip does not check a header's mark, and would give whatever bytes lie there. It starts reading at
    /// the header's last two fields; starting at the mark would be as good.
    bool isInMemberHeader(int64_t offset) {
        const auto hasMark = [this](int64_t at) { return at >= 0 && source_.bytesAt(at, 4) == "PK\3\4"; };
        return hasMark(offset - (memberHeaderBytes - 4)) || hasMark(offset);
    }

    void require(bool hasWorked, const char* problem) {
        source_.rethrowFailure();
        if (!hasWorked) refuseFile(file_, problem);
    }

    const InputFile& file_;
    ZipSource source_;
    std::vector<int64_t> reads_;
    std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, &zip_discard};
};

ZipReader::ZipReader(std::shared_ptr<const InputFile> file)
    : file_(std::move(file)), archive_(std::make_unique<Archive>(*file_)), members_(archive_->members()) {}

ZipReader::~ZipReader() = default;

FileRange ZipReader::locate(const Member& member) const {
    if (member.isEncrypted || (member.method != ZIP_CM_STORE && member.method != ZIP_CM_DEFLATE)) {
        throw InputError(concat(utf8(file_->path()),
                                " is encrypted, or compressed by another method than deflate. ",
                                "Use the file as PyTorch wrote it."));
    }
    const int64_t offset = archive_->offsetOf(member);
    if (member.packedBytes > file_->size() - offset)
        refuseFile(*file_, "is truncated: it ends inside a member");
    if (member.method == ZIP_CM_STORE) return {file_, offset, member.bytes};
    return {viewInflated(file_, offset, member.packedBytes, member.bytes), 0, member.bytes};
}

}  // namespace layerlane
