// Public header.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace layerlane {

class StoredMatrix;
struct TensorLocation;

/// Weights by name. A source is lazy: it reads a tensor when asked, and need not keep it.
class WeightSource {
public:
    WeightSource() = default;
    virtual ~WeightSource() = default;
    WeightSource(const WeightSource&) = delete;
    WeightSource& operator=(const WeightSource&) = delete;

    virtual bool contains(const std::string& name) const = 0;
    /// On the CPU. May be called from a prefetching thread.
    virtual at::Tensor read(const std::string& name) const = 0;
    /// How much a read takes from the disk.
    virtual int64_t bytesOnDisk(const std::string& /*name*/) const { return 0; }

    /// The tensor on `device` for the length of one call, after which it is handed to giveBack().
    virtual at::Tensor borrow(const std::string& name, c10::Device device);
    virtual void giveBack(const at::Tensor& /*borrowed*/) noexcept {}

    /// It will soon be borrowed, after those announced before it.
    virtual void expect(const std::string& /*name*/) {}

    // The library's own sources override these two, whose types are not public.
    /// Where it lies in a file, so that it can be read in slices and past the page cache.
    virtual std::shared_ptr<const TensorLocation> locate(const std::string& /*name*/) const {
        return nullptr;
    }
    /// What stands in for the tensor on `device`, if anything does.
    virtual std::shared_ptr<const StoredMatrix> matrix(const std::string& /*name*/, c10::Device /*device*/) {
        return nullptr;
    }
};

class MemoryWeights final : public WeightSource {
public:
    explicit MemoryWeights(std::map<std::string, at::Tensor> tensors) : tensors_(std::move(tensors)) {}

    bool contains(const std::string& name) const override { return tensors_.contains(name); }
    at::Tensor read(const std::string& name) const override;

private:
    std::map<std::string, at::Tensor> tensors_;
};

/// The part of `source` below the module path `prefix`: "weight" reads "<prefix>.weight".
std::shared_ptr<WeightSource> viewUnder(std::shared_ptr<WeightSource> source, std::string prefix);

}  // namespace layerlane
