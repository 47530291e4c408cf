#include "core/checkpoint/zip.h"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/byte_reader.h"
#include "core/checkpoint/file_views.h"
#include "core/checkpoint/limits.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {
namespace {

constexpr std::string_view localHeaderMark = "PK\3\4";
constexpr std::string_view descriptorMark = "PK\7\10";
constexpr std::string_view directoryEntryMark = "PK\1\2";
constexpr std::string_view endMark = "PK\5\6";
constexpr std::string_view wideEndMark = "PK\6\6";
constexpr std::string_view wideEndLocatorMark = "PK\6\7";
constexpr int64_t localHeaderBytes = 30;
constexpr int64_t endBytes = 22;
constexpr int64_t wideEndBytes = 56;
constexpr int64_t locatorBytes = 20;
constexpr uint16_t wideSizesField = 1;
/// Stands for a number that is given in 64 bits elsewhere.
constexpr uint32_t seeWideField = 0xFFFFFFFF;
constexpr uint16_t storedMethod = 0;
constexpr uint16_t deflatedMethod = 8;
/// Deflate packs no better.
constexpr int64_t bestCompression = 1032;

int64_t checkedSize(const ByteReader& reader, uint64_t value, int64_t most) {
    if (std::cmp_greater(value, most)) reader.refuse("a size or an offset is too large for the file");
    return static_cast<int64_t>(value);
}

struct ZipDirectory {
    uint64_t members = 0;
    int64_t offset = 0;
};

ZipDirectory findZipDirectory(const InputFile& file) {
    const int64_t tailStart = std::max<int64_t>(file.size() - endBytes - locatorBytes - UINT16_MAX, 0);
    const std::string tail = file.readString(tailStart, file.size() - tailStart);
    const size_t end =
        std::ssize(tail) < endBytes ? std::string::npos : tail.rfind(endMark, tail.size() - endBytes);
    if (end == std::string::npos) refuseFile(file, "is truncated: its archive has no directory at the end");

    const auto numberAt = [&]<typename Number>(size_t position, Number value) {
        std::memcpy(&value, &tail[position], sizeof value);
        return value;
    };
    if (end < locatorBytes || tail.compare(end - locatorBytes, 4, wideEndLocatorMark) != 0)
        return {numberAt(end + 10, uint16_t()), numberAt(end + 16, uint32_t())};
    const auto wideEnd =
        static_cast<int64_t>(std::min<uint64_t>(numberAt(end - 12, uint64_t()), file.size()));
    ByteReader reader(file, wideEnd, wideEnd + wideEndBytes, "its archive's directory");
    if (reader.take(4) != wideEndMark) reader.refuse("its end is not where it should be");
    reader.skip(28);
    const auto members = reader.number<uint64_t>();
    reader.skip(8);
    return {members, checkedSize(reader, reader.number<uint64_t>(), file.size())};
}

std::pair<std::string, ZipReader::Member> readZipEntry(ByteReader& reader) {
    if (reader.take(4) != directoryEntryMark) reader.refuse("an entry is missing");
    reader.skip(4);
    const auto flags = reader.number<uint16_t>();
    const auto method = reader.number<uint16_t>();
    reader.skip(8);
    uint64_t packedBytes = reader.number<uint32_t>();
    uint64_t bytes = reader.number<uint32_t>();
    const auto nameBytes = reader.number<uint16_t>();
    const auto extraBytes = reader.number<uint16_t>();
    const auto commentBytes = reader.number<uint16_t>();
    reader.skip(8);
    uint64_t header = reader.number<uint32_t>();
    const std::string name(reader.take(nameBytes));

    const int64_t extraEnd = reader.position() + extraBytes;
    while (reader.position() + 4 <= extraEnd) {
        const auto kind = reader.number<uint16_t>();
        const auto length = reader.number<uint16_t>();
        const int64_t fieldEnd = std::min(reader.position() + length, extraEnd);
        for (uint64_t* value : {&bytes, &packedBytes, &header}) {
            if (kind == wideSizesField && *value == seeWideField && reader.position() + 8 <= fieldEnd)
                *value = reader.number<uint64_t>();
        }
        reader.skip(fieldEnd - reader.position());
    }
    reader.skip(extraEnd - reader.position() + commentBytes);
    const int64_t size = reader.file().size();
    const int64_t packed = checkedSize(reader, packedBytes, size);
    const int64_t most =
        method == storedMethod ? packed : std::min(packed, INT64_MAX / bestCompression) * bestCompression;
    return {name,
            {checkedSize(reader, header, size), packed, checkedSize(reader, bytes, most), method,
             (flags & 1) != 0}};
}

template <typename... Numbers>
std::string zipRecord(std::string_view mark, Numbers... numbers) {
    std::string bytes(mark);
    (appendNumber(bytes, numbers), ...);
    return bytes;
}

}  // namespace

ZipReader::ZipReader(std::shared_ptr<const InputFile> file) : file_(std::move(file)) {
    const ZipDirectory directory = findZipDirectory(*file_);
    // A training checkpoint has an optimiser's tensors too.
    constexpr int64_t mostMembers = 2 * checkpoint_limit::tensors;
    if (directory.members > mostMembers) refuseExcess(*file_, mostMembers, "members in its archive");
    ByteReader reader(*file_, directory.offset, file_->size(), "its archive's directory");
    for (uint64_t index = 0; index < directory.members; ++index) members_.insert(readZipEntry(reader));
}

FileRange ZipReader::locate(const Member& member) const {
    if (member.isEncrypted || (member.method != storedMethod && member.method != deflatedMethod)) {
        throw InputError(concat(utf8(file_->path()),
                                " is encrypted, or compressed by another method than deflate. ",
                                "Use the file as PyTorch wrote it."));
    }
    ByteReader reader(*file_, member.header, member.header + localHeaderBytes, "a member's header");
    if (reader.take(4) != localHeaderMark) reader.refuse("it is not where the directory says");
    reader.skip(22);
    int64_t offset = member.header + localHeaderBytes + reader.number<uint16_t>();
    offset += reader.number<uint16_t>();
    if (member.packedBytes > file_->size() - offset)
        refuseFile(*file_, "is truncated: it ends inside a member");
    if (member.method == storedMethod) return {file_, offset, member.bytes};
    return {viewInflated(file_, offset, member.packedBytes, member.bytes), 0, member.bytes};
}

void ZipWriter::add(const std::string& name, const std::function<void(AtomicFile&)>& write) {
    constexpr uint16_t version = 45;
    constexpr uint16_t sizesFollow = 8;
    constexpr uint32_t firstOfJanuary1980 = 0x210000;
    constexpr uint16_t paddingField = 0x4246;
    const auto header = static_cast<uint64_t>(file_.size());
    const auto nameBytes = static_cast<uint16_t>(name.size());
    const std::string noSizesYet = zipRecord("", wideSizesField, uint16_t{16}, uint64_t{0}, uint64_t{0});
    const auto padding =
        static_cast<uint16_t>(-(header + localHeaderBytes + nameBytes + noSizesYet.size() + 4) % 64);
    const std::string extra = noSizesYet + zipRecord("", paddingField, padding) + std::string(padding, '\0');
    file_.write(zipRecord(localHeaderMark, version, sizesFollow, storedMethod, firstOfJanuary1980,
                          uint32_t{0}, seeWideField, seeWideField, nameBytes,
                          static_cast<uint16_t>(extra.size())) +
                name + extra);

    const int64_t start = file_.size();
    uint32_t checksum = 0;
    file_.observe([&](std::span<const std::byte> bytes) {
        if (bytes.empty()) return;  // zlib takes a null pointer as a request to start again.
        checksum = static_cast<uint32_t>(
            crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
    });
    write(file_);
    file_.observe({});
    const auto bytes = static_cast<uint64_t>(file_.size() - start);
    file_.write(zipRecord(descriptorMark, checksum, bytes, bytes));

    directory_ += zipRecord(directoryEntryMark, version, version, sizesFollow, storedMethod,
                            firstOfJanuary1980, checksum, seeWideField, seeWideField, nameBytes, uint16_t{28},
                            uint16_t{0}, uint64_t{0}, seeWideField) +
                  name + zipRecord("", wideSizesField, uint16_t{24}, bytes, bytes, header);
    ++members_;
}

void ZipWriter::commit() {
    const auto start = static_cast<uint64_t>(file_.size());
    const uint64_t bytes = directory_.size();
    file_.write(directory_);
    file_.write(zipRecord(wideEndMark, uint64_t{wideEndBytes - 12}, uint16_t{45}, uint16_t{45}, uint64_t{0},
                          members_, members_, bytes, start) +
                zipRecord(wideEndLocatorMark, uint32_t{0}, start + bytes, uint32_t{1}) +
                zipRecord(endMark, uint32_t{0}, seeWideField, seeWideField, seeWideField, uint16_t{0}));
    file_.commit();
}

}  // namespace layerlane
