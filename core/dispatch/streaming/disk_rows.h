#pragma once

#include <optional>

#include "core/checkpoint/formats/tensor_cache.h"
#include "core/dispatch/streaming/encoded_file.h"
#include "core/nn/weight.h"

namespace layerlane {

/// A weight on disk, read in the form that its lane keeps: its checkpoint's encoding, or a stored precision.
/// For the latter it is converted on each read, or once into a cache after useCache(); the values are the
/// same either way.
class DiskRows {
public:
    /// The tensor `name` of `source`. `weight` gives its shape, its dtype, and whether it stays encoded.
    DiskRows(const std::shared_ptr<const WeightSource>& source, const std::string& name, const Weight& weight,
             Precision precision);

    /// The weight as a plain tensor in the model's dtype.
    const DiskWeight& original() const { return original_; }
    /// Of what is read.
    const Encoding& encoding() const { return encoding_; }
    /// Allocates room on `device` for what is read.
    WeightRows emptyOn(c10::Device device) const;

    /// Makes later reads come from a converted copy in `cache`, which is written now unless it exists. Throws
    /// Error if the cache cannot take it. Does nothing if there is no conversion, or the weight has no place
    /// in a file.
    void useCache(TensorCache& cache);
    /// The same for a packed copy of a bfloat16 matrix. If it cannot be packed, it is read as before.
    void usePackedCopy(TensorCache& cache);

    /// Tells `prefetcher` that this weight will be read next; see Prefetcher::expect().
    void announceTo(Prefetcher& prefetcher) const;
    /// Calls `visit` on each slice of rows in order, on the CPU. Reads through `prefetcher`, or if that is
    /// null, through the page cache on this thread. Only the last slice is sure to have all the side planes.
    void forEachSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const;
    /// Reads the whole weight into new tensors on `device`. `prefetcher` may be null, as above.
    WeightRows read(Prefetcher* prefetcher, c10::Device device) const;
    /// The same into `whole`, which has the form that emptyOn() gives.
    void readInto(const WeightRows& whole, Prefetcher* prefetcher) const;
    /// Reads only the rows that `indices` name, onto the CPU, and adds the bytes read to `bytesRead`.
    WeightRows gather(const at::Tensor& indices, int64_t& bytesRead) const;

private:
    void forEachOriginalSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const;
    void forEachConvertedSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const;
    WeightRows converted(const WeightRows& slice) const;
    /// Makes `cached_` the entry with these tensors. `form` tells it from others of the same weight.
    void readFromCache(TensorCache& cache, std::string_view form, const Encoding& encoding,
                       std::vector<TensorToWrite> tensors);

    DiskWeight original_;
    Precision precision_;
    Encoding encoding_;
    /// Where the checkpoint has it; null if it is in no file.
    std::shared_ptr<const TensorLocation> location_;
    /// Set if the checkpoint's form is kept.
    std::optional<EncodedFile> encoded_;
    std::optional<EncodedFile> cached_;
};

}  // namespace layerlane
