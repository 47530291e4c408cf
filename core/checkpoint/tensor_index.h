#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/encoding.h"
#include "core/base/json.h"
#include "core/base/platform/file.h"

namespace layerlane {

/// Where a tensor's bytes lie in a file, in row-major order and little-endian. It keeps the file open, so
/// replacing or deleting that on disk does not change what is read.
struct TensorLocation {
    DType dtype;
    std::vector<int64_t> shape;
    std::shared_ptr<const InputFile> file;
    int64_t offset = 0;
    int64_t bytes = 0;
    /// Set for a quantised matrix. `shape` is then that of the weights it stands for, `dtype` only names the
    /// encoding, and `offset` and `bytes` are those of its plane of values.
    Encoding encoding;
    /// Its other planes, in the order of EncodingLayout::sides. Null if it has none.
    std::shared_ptr<const std::vector<TensorLocation>> sidePlanes;
    /// If it was gathered from several of a checkpoint's tensors: all of those, the quantiser's notes
    /// included, by their names below the module's path. Saving writes these.
    std::shared_ptr<const std::map<std::string, TensorLocation, std::less<>>> gatheredFrom;

    /// Whether its bytes need a codec, and are not just numbers of `dtype`.
    bool isQuantised() const { return encoding && (sidePlanes || !isOneNumberEach(encoding.codec)); }
};

/// Every tensor of a checkpoint, by name.
using TensorIndex = std::map<std::string, TensorLocation, std::less<>>;

struct TensorToWrite {
    std::string name;
    DType dtype;
    std::vector<int64_t> shape;
    /// Appends the tensor's bytes. Called once, in order, so only one tensor need be in memory.
    std::function<void(AtomicFile&)> write;
    /// Its other names, which PyTorch's format keeps and safetensors drops.
    std::vector<std::string> tiedNames;
};

/// The size of a tensor of that type and shape. Returns nothing if that overflows or is not a whole number of
/// bytes.
std::optional<int64_t> tensorBytes(const DType& dtype, const std::vector<int64_t>& shape);

/// Whether two tensors have the same type, shape and bytes. If either has not been downloaded, only their
/// first 64 KiB are compared.
bool haveSameContents(const TensorLocation& first, const TensorLocation& second);

/// Adds a tensor to the index. Throws InputError if the name is taken, or one of the limits in limits.h is
/// exceeded.
void addTensor(TensorIndex& tensors, std::string name, TensorLocation tensor);

/// Reads a JSON index that lists tensors. Throws InputError if it is invalid or exceeds the limits.
Json readIndexJson(const InputFile& file);

/// Removes from the tensors' names what DataParallel, DDP, FSDP, DeepSpeed and torch.compile add to them.
TensorIndex withoutWrappers(TensorIndex tensors);

/// Throws InputError with the message "<file> <cause>. Download or copy it again."
[[noreturn]] void refuseFile(const InputFile& file, const std::string& cause);
/// Throws InputError, saying that the file has more than `limit` `things`.
[[noreturn]] void refuseExcess(const InputFile& file, int64_t limit, const std::string& things);

}  // namespace layerlane
