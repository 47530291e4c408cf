#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint/folder/checkpoint_writer.h"

namespace layerlane {

/// Gathers a model's tensors, and then copies them out piece by piece, converting on the way.
class TensorSaver {
public:
    /// Both must outlive it.
    TensorSaver(const SaveOptions& options, const Progress& progress);

    /// Its first name, and then those tied to it.
    using Names = std::vector<std::string>;
    /// Gives what is to be saved in place of some rows of a tensor, the first of which has that number.
    using RowChange = std::function<at::Tensor(const at::Tensor& rows, int64_t first)>;
    /// Called when a tensor's turn comes, so that what its change needs is in memory only meanwhile.
    using Change = std::function<RowChange()>;
    void add(Names names, const TensorLocation& location, const Change& change = nullptr);
    /// `fetch` is called when its turn comes. `like` has its shape and dtype.
    void add(Names names, const at::Tensor& like, std::function<at::Tensor()> fetch);

    /// `model` has all but the tensors.
    SavedModel write(ModelToWrite model);

private:
    TensorToWrite& addEntry(Names names, const DType& dtype, std::vector<int64_t> shape);
    void writeChanged(AtomicFile& file, const std::string& name, const TensorLocation& location,
                      const RowChange& change, const DType& dtype);
    void writePiece(AtomicFile& file, const std::string& name, const at::Tensor& piece, const DType& dtype);

    const SaveOptions& options_;
    const Progress& progress_;
    std::optional<DType> wanted_;
    std::vector<TensorToWrite> tensors_;
    int64_t total_ = 0;
    int64_t done_ = 0;
};

}  // namespace layerlane
