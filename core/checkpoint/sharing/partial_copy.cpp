#include "core/checkpoint/sharing/partial_copy.h"

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/checkpoint/checksum.h"

namespace layerlane {
namespace {

void writeToCopy(native::Handle& file, const std::filesystem::path& path, int64_t offset,
                 std::span<const std::byte> bytes) {
    if (file == native::none) file = native::openToWrite(path);
    if (file != native::none && native::writeAt(file, offset, bytes)) return;
    const std::string cause = native::lastError();
    throw Error(concat("Cannot write ", utf8(path), ": ", cause, ". Check the disk's free space."));
}

}  // namespace

PartialCopy::PartialCopy(std::filesystem::path path, std::filesystem::path journal, int64_t size,
                         const std::string& identity)
    : path_(std::move(path)), journalPath_(std::move(journal)), size_(size) {
    const std::string heading = Checksum().add(identity).finish();
    if (isFile(path_) && std::cmp_equal(std::filesystem::file_size(path_), size) && readJournal(heading))
        return;
    for (const std::filesystem::path& file : {journalPath_, path_}) {
        createFolder(file.parent_path());
        writeTextFile(file, "");
    }
    std::filesystem::resize_file(path_, static_cast<uintmax_t>(size));
    note(heading);
}

PartialCopy::~PartialCopy() {
    native::close(file_);
    native::close(journal_);
}

bool PartialCopy::readJournal(const std::string& heading) {
    if (!isFile(journalPath_)) return false;
    std::vector<std::string> lines = split(readTextFile(journalPath_), '\n');
    // A line without its end was cut short, and is written over.
    lines.pop_back();
    if (lines.empty() || lines.front() != heading) return false;
    for (const std::string& line : lines) {
        journalBytes_ += std::ssize(line) + 1;
        if (const std::vector<std::string> ends = split(line, ' '); ends.size() == 2)
            present_.add(parseInteger(ends[0]).value_or(size_), parseInteger(ends[1]).value_or(0));
    }
    return true;
}

void PartialCopy::note(const std::string& line) {
    const std::string whole = line + "\n";
    writeToCopy(journal_, journalPath_, journalBytes_, std::as_bytes(std::span(whole)));
    journalBytes_ += std::ssize(whole);
}

ByteRanges PartialCopy::missingOf(ByteRanges wanted) const {
    for (const auto& [begin, end] : present_.ends()) wanted.remove(begin, end);
    return wanted;
}

void PartialCopy::write(int64_t offset, std::span<const std::byte> bytes) {
    if (offset < 0 || offset > size_ - std::ssize(bytes))
        throw Error(concat("A piece lies beyond the end of ", utf8(path_), "."));
    writeToCopy(file_, path_, offset, bytes);
    present_.add(offset, offset + std::ssize(bytes));
    note(concat(offset, " ", offset + std::ssize(bytes)));
}

}  // namespace layerlane
