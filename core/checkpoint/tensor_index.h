#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/json.h"
#include "core/base/platform/file.h"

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

struct TensorToWrite {
    std::string name;
    DType dtype;
    std::vector<int64_t> shape;
    /// Appends the tensor's bytes. Called once, in order, so only one tensor need be in memory.
    std::function<void(AtomicFile&)> write;
    /// Its other names, which PyTorch's format keeps and safetensors drops.
    std::vector<std::string> tiedNames;
};

/// Nothing if the size overflows or is not a whole number of bytes.
std::optional<int64_t> tensorBytes(const DType& dtype, const std::vector<int64_t>& shape);

/// Reads until the first difference. Of remote tensors, only the beginnings are compared.
bool haveSameContents(const TensorLocation& first, const TensorLocation& second);

/// Refuses a name that is taken, and whatever is past the limits.
void addTensor(TensorIndex& tensors, std::string name, TensorLocation tensor);

/// Parses a file that has a member for each tensor, within the limits.
Json readIndexJson(const InputFile& file);

/// Takes off what DataParallel, DDP, FSDP, DeepSpeed and torch.compile add to names.
TensorIndex withoutWrappers(TensorIndex tensors);

/// Throws "<file> <cause>. Download or copy it again."
[[noreturn]] void refuseFile(const InputFile& file, const std::string& cause);
/// Throws, saying that the file has more than `limit` of `things`.
[[noreturn]] void refuseExcess(const InputFile& file, int64_t limit, const std::string& things);

}  // namespace layerlane
