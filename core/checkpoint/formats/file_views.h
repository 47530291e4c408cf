#pragma once

#include <memory>
#include <vector>

#include "core/base/platform/file.h"
#include "core/checkpoint/tensor_index.h"

// Parts of a file that cannot be read as they lie, made to look like files that can. None reads anything
// until it is read itself.
namespace layerlane {

struct StridedLayout {
    int64_t offset = 0;
    int64_t itemBytes = 1;
    std::vector<int64_t> shape;
    /// In elements.
    std::vector<int64_t> strides;
};

/// A tensor's elements in row-major order. It must have some, and they must all lie within the file.
std::shared_ptr<const InputFile> viewStrided(std::shared_ptr<const InputFile> file, StridedLayout layout);

/// Tensors of one dtype and width, as one that has the rows of each in turn.
TensorLocation viewJoined(std::vector<TensorLocation> parts);

/// A float32 tensor with 1 taken from each of its numbers.
TensorLocation viewLessOne(TensorLocation tensor);

/// A tensor of whole numbers that `file` holds elsewhere, such as in its header.
TensorLocation viewIntegers(std::shared_ptr<const InputFile> file, std::vector<int64_t> numbers);

/// A deflated member of an archive. The first read unpacks it into a nameless file in Layerlane's cache.
std::shared_ptr<const InputFile> viewInflated(std::shared_ptr<const InputFile> file, int64_t offset,
                                              int64_t packedBytes, int64_t bytes);

}  // namespace layerlane
