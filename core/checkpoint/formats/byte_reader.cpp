#include "core/checkpoint/formats/byte_reader.h"

#include <algorithm>
#include <utility>

#include "core/base/strings.h"
#include "core/checkpoint/limits.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

ByteReader::ByteReader(const InputFile& file, int64_t start, int64_t end, std::string part)
    : file_(file),
      start_(start),
      position_(start),
      end_(std::max(start, std::min(end, file.size()))),
      part_(std::move(part)),
      bufferStart_(start) {}

void ByteReader::skip(uint64_t length) {
    if (std::cmp_greater(length, end_ - position_))
        refuseFile(file_, "is truncated: it ends inside " + part_);
    position_ += static_cast<int64_t>(length);
    if (position_ - start_ > checkpoint_limit::headerBytes)
        refuseExcess(file_, checkpoint_limit::headerBytes, "bytes in " + part_);
}

std::string_view ByteReader::takeAfterReading(uint64_t length) {
    const int64_t first = position_;
    skip(length);
    // Pieces grow, so that a short header costs little and a long one few requests.
    const int64_t piece = std::clamp(first - start_, 64 * kibibyte, 4 * mebibyte);
    const int64_t last = std::min(end_, start_ + checkpoint_limit::headerBytes);
    buffer_ = file_.readString(first, std::min(std::max(piece, position_ - first), last - first));
    bufferStart_ = first;
    return {buffer_.data(), length};
}

std::string ByteReader::line() {
    std::string text;
    for (char next = number<char>(); next != '\n'; next = number<char>()) {
        if (text.size() == checkpoint_limit::nameBytes) refuse("a line does not end");
        text += next;
    }
    return text;
}

void ByteReader::refuse(const std::string& cause) const {
    refuseFile(file_, concat("is damaged at byte ", position_ - start_, " of ", part_, ": ", cause));
}

}  // namespace layerlane
