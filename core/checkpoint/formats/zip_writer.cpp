#include <zlib.h>

#include "core/checkpoint/formats/byte_reader.h"
#include "core/checkpoint/formats/zip.h"

namespace layerlane {
namespace {

constexpr std::string_view localHeaderMark = "PK\3\4";
constexpr std::string_view descriptorMark = "PK\7\10";
constexpr std::string_view directoryEntryMark = "PK\1\2";
constexpr std::string_view endMark = "PK\5\6";
constexpr std::string_view wideEndMark = "PK\6\6";
constexpr std::string_view wideEndLocatorMark = "PK\6\7";
constexpr int64_t localHeaderBytes = 30;
constexpr int64_t wideEndBytes = 56;
constexpr uint16_t wideSizesField = 1;
/// Stands for a number that is given in 64 bits elsewhere.
constexpr uint32_t seeWideField = 0xFFFFFFFF;
constexpr uint16_t storedMethod = 0;

template <typename... Numbers>
std::string zipRecord(std::string_view mark, Numbers... numbers) {
    std::string bytes(mark);
    (appendNumber(bytes, numbers), ...);
    return bytes;
}

}  // namespace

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
