#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/platform/file.h"
#include "core/base/platform/shared_files.h"

namespace layerlane {

/// Shows `visit` all of a tensor's elements in row-major order, as flat CPU tensors so small that no budget
/// need count them. It also gets the position of each piece's first element.
void forEachPiece(const at::Tensor& tensor, const std::function<void(const at::Tensor&, int64_t)>& visit);

/// Keeps copies of tensors outside every budget: the first mebibyte in memory, and the rest in a file that
/// has no name, and so goes when this does or the process is killed.
class TensorSpool {
public:
    /// Where one tensor lies.
    struct Entry {
        int64_t offset = 0;
        std::vector<int64_t> shape;
        at::ScalarType dtype = at::kFloat;

        int64_t elements() const;
        /// The tensor that indexing its first dimension gives.
        Entry operator[](int64_t index) const;
    };

    /// The file is made in `folder`, or else among Layerlane's caches: a temporary folder is often in RAM.
    explicit TensorSpool(std::filesystem::path folder = {}) : folder_(std::move(folder)) {}

    /// Throws Error if the disk is full.
    Entry add(const at::Tensor& tensor);

    at::Tensor read(const Entry& entry) const;
    /// So many of its elements, as a flat tensor.
    at::Tensor read(const Entry& entry, int64_t first, int64_t count) const;
    /// Appends its bytes to `file`, a piece at a time.
    void copyTo(AtomicFile& file, const Entry& entry) const;

private:
    void append(std::string_view bytes);
    void moveToFile();

    std::filesystem::path folder_;
    /// Everything that was added, until there is a file.
    std::string inMemory_;
    std::unique_ptr<ResumableFile> writer_;
    std::unique_ptr<InputFile> reader_;
};

}  // namespace layerlane
