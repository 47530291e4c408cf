#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// A checksum of those tensors' encodings, shapes and every byte, which does not depend on the files that
/// they lie in. That of large ones is kept in the user's cache until a file changes. `onRead` is told the
/// size of each piece that is read, and may throw.
std::string checksumOf(const std::vector<TensorLocation>& tensors,
                       const std::function<void(int64_t)>& onRead);

}  // namespace layerlane
