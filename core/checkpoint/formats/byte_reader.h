#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "core/base/platform/file.h"

namespace layerlane {

static_assert(std::endian::native == std::endian::little, "files are read without swapping bytes");

/// Reads a part of a file in order. Going past its end, or past the limit on a header, is an InputError.
class ByteReader {
public:
    /// `part` names it in those errors: "its header".
    ByteReader(const InputFile& file, int64_t start, int64_t end, std::string part);

    const InputFile& file() const { return file_; }
    int64_t position() const { return position_; }

    /// Valid until the next call.
    std::string_view take(uint64_t length) {
        const int64_t used = position_ - bufferStart_;
        if (used > std::ssize(buffer_) || length > buffer_.size() - used) return takeAfterReading(length);
        position_ += static_cast<int64_t>(length);
        return {buffer_.data() + used, length};
    }
    void skip(uint64_t length);
    /// Up to the next newline, which is dropped.
    std::string line();

    template <typename Number>
    Number number() {
        Number value{};
        const std::string_view bytes = take(sizeof value);
        std::memcpy(&value, bytes.data(), bytes.size());
        return value;
    }

    /// Throws, saying that the part is damaged here.
    [[noreturn]] void refuse(const std::string& cause) const;

private:
    std::string_view takeAfterReading(uint64_t length);

    const InputFile& file_;
    int64_t start_;
    int64_t position_;
    int64_t end_;
    std::string part_;
    std::string buffer_;
    int64_t bufferStart_;
};

template <typename Number>
void appendNumber(std::string& bytes, Number value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace layerlane
