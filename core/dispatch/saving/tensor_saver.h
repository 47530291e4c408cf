#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint/folder/checkpoint_writer.h"

namespace layerlane {

/// Saves a model's tensors with little memory. add() only lists a tensor; write() then copies each in pieces,
/// converting it to the dtype that the options ask for.
class TensorSaver {
public:
    /// `options` and `progress` must outlive the saver. Throws InputError if a model cannot be saved in the
    /// options' dtype.
    TensorSaver(const SaveOptions& options, const Progress& progress);

    /// A tensor's name, followed by the names that are tied to it.
    using Names = std::vector<std::string>;
    /// Takes float32 rows of a tensor, starting at row `first`, and returns the values to save in their
    /// place.
    using RowChange = std::function<at::Tensor(const at::Tensor& rows, int64_t first)>;
    /// Makes a RowChange when the tensor is about to be written, so that the data for only one is in memory
    /// at a time.
    using Change = std::function<RowChange()>;
    /// Lists a tensor that is copied from a file, with `change` applied if there is one. For a quantised
    /// matrix, that is each tensor that it was gathered from, byte for byte.
    void add(Names names, const TensorLocation& location, const Change& change = nullptr);
    /// Lists a tensor that `fetch` returns when it is about to be written. `like` gives its shape and dtype.
    void add(Names names, const at::Tensor& like, std::function<at::Tensor()> fetch);

    /// Writes the folder: the listed tensors, and the other files in `model`. Call it once.
    SavedModel write(ModelToWrite model);

private:
    /// The options' dtype, if that applies to such a tensor.
    DType savedType(const std::string& name, const DType& dtype) const;
    TensorToWrite& addEntry(Names names, const DType& saved, std::vector<int64_t> shape);
    void addCopy(Names names, const TensorLocation& location, const DType& saved, const Change& change);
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
