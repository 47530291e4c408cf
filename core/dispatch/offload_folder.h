// Public header.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/dispatch/weight_source.h"

namespace layerlane {

/// A folder of weights in accelerate's layout: a headerless <name>.dat for each, and index.json.
class OffloadFolder final : public WeightSource {
public:
    /// Reads the index, if the folder has one.
    explicit OffloadFolder(std::filesystem::path folder);

    bool contains(const std::string& name) const override { return entries_.contains(name); }
    at::Tensor read(const std::string& name) const override;
    int64_t bytesOnDisk(const std::string& name) const override;
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const override;

    void write(const std::string& name, const at::Tensor& tensor);
    /// Makes what has been written known to other readers of the folder.
    void saveIndex() const;

private:
    struct Entry {
        std::string dtype;
        std::vector<int64_t> shape;
        /// Set for an entry that points into a checkpoint instead.
        std::string safetensorsFile;
        std::string weightName;
    };

    const Entry& entry(const std::string& name) const;
    std::filesystem::path dataFile(const std::string& name) const;

    std::filesystem::path folder_;
    std::map<std::string, Entry> entries_;
};

}  // namespace layerlane
