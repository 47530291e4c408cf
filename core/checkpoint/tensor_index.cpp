#include "core/checkpoint/tensor_index.h"

#include <algorithm>
#include <limits>

#include "core/base/units.h"

namespace layerlane {

std::optional<int64_t> tensorBytes(const DType& dtype, const std::vector<int64_t>& shape) {
    int64_t bits = dtype.bits;
    for (const int64_t size : shape) {
        if (size != 0 && bits > std::numeric_limits<int64_t>::max() / size) return std::nullopt;
        bits *= size;
    }
    return bits % 8 == 0 ? std::optional(bits / 8) : std::nullopt;
}

bool haveSameContents(const TensorLocation& first, const TensorLocation& second) {
    if (first.dtype != second.dtype || first.shape != second.shape) return false;
    for (int64_t done = 0; done < first.bytes; done += mebibyte) {
        const int64_t length = std::min(mebibyte, first.bytes - done);
        if (first.file->readString(first.offset + done, length) !=
            second.file->readString(second.offset + done, length)) {
            return false;
        }
    }
    return true;
}

}  // namespace layerlane
