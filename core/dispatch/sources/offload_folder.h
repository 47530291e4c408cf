// Public header.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "core/dispatch/sources/weight_source.h"

namespace layerlane {

struct OffloadIndex;

/// A folder of weights in accelerate's layout: a headerless <name>.dat for each, and index.json.
class OffloadFolder final : public WeightSource {
public:
    /// Reads the folder's index, if it has one. The folder need not exist until something is written.
    explicit OffloadFolder(std::filesystem::path folder);

    bool contains(const std::string& name) const override;
    at::Tensor read(const std::string& name) const override;
    int64_t bytesOnDisk(const std::string& name) const override;
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const override;

    /// Writes `tensor` to its file, replacing any earlier one. This object can read it at once.
    void write(const std::string& name, const at::Tensor& tensor);
    /// Writes index.json. Other readers of the folder see new tensors only after this.
    void saveIndex() const;

private:
    std::filesystem::path folder_;
    std::shared_ptr<OffloadIndex> index_;
};

}  // namespace layerlane
