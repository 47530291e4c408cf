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
    /// Reads the index, if the folder has one.
    explicit OffloadFolder(std::filesystem::path folder);

    bool contains(const std::string& name) const override;
    at::Tensor read(const std::string& name) const override;
    int64_t bytesOnDisk(const std::string& name) const override;
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const override;

    void write(const std::string& name, const at::Tensor& tensor);
    /// Makes what has been written known to other readers of the folder.
    void saveIndex() const;

private:
    std::filesystem::path folder_;
    std::shared_ptr<OffloadIndex> index_;
};

}  // namespace layerlane
