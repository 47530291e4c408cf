#include "core/checkpoint/sharing/tensor_checksum.h"

#include <algorithm>
#include <bit>

#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/checksum.h"

namespace layerlane {
namespace {

/// All that gives its bytes their meaning.
std::string formOf(const TensorLocation& tensor) {
    return concat(tensor.dtype.name, formatShape(tensor.shape), tensor.bytes,
                  dumpJson(toJson(tensor.encoding)), std::bit_cast<uint32_t>(tensor.encoding.scaleOffset),
                  "\n");
}

}  // namespace

std::string checksumOf(const std::vector<TensorLocation>& tensors,
                       const std::function<void(int64_t)>& onRead) {
    constexpr int64_t leastKept = 16 * mebibyte;
    Checksum places;
    int64_t bytes = 0;
    for (const TensorLocation& tensor : tensors) {
        places.add(concat(utf8(tensor.file->path()), "\n", tensor.file->identity(), "\n", tensor.offset, " ",
                          formOf(tensor)));
        bytes += tensor.bytes;
    }
    const std::filesystem::path kept = ownCacheFolder() / "checksums" / places.finish();
    if (isFile(kept)) return readTextFile(kept);

    Checksum contents;
    for (const TensorLocation& tensor : tensors) {
        contents.add(formOf(tensor));
        for (int64_t done = 0; done < tensor.bytes; done += mebibyte) {
            const int64_t length = std::min(mebibyte, tensor.bytes - done);
            contents.add(tensor.file->readString(tensor.offset + done, length));
            onRead(length);
        }
    }
    std::string sum = contents.finish();
    try {
        if (bytes >= leastKept) {
            createFolder(kept.parent_path());
            writeTextFile(kept, sum);
        }
    } catch (const Error& error) {
        warn(concat("The model will be read again to check its next copy. ", error.what()));
    }
    return sum;
}

}  // namespace layerlane
