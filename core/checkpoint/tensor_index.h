#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "core/platform/file.h"

namespace layerlane {

/// Where a row-major, little-endian tensor lies. The file stays open, so replacing or deleting it on disk
/// does not change what is read.
struct TensorLocation {
    DType dtype;
    std::vector<int64_t> shape;
    std::shared_ptr<const InputFile> file;
    int64_t offset = 0;
    int64_t bytes = 0;
};

/// Every tensor of a checkpoint, by name.
using TensorIndex = std::map<std::string, TensorLocation, std::less<>>;

/// Nothing if the size overflows or is not a whole number of bytes.
std::optional<int64_t> tensorBytes(const DType& dtype, const std::vector<int64_t>& shape);

/// Reads until the first difference.
bool haveSameContents(const TensorLocation& first, const TensorLocation& second);

}  // namespace layerlane
