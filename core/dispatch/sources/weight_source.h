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

/// Supplies weights by name, to an AlignmentHook or a Dispatcher. A source reads a tensor only when asked,
/// and need not keep it. To write one, override contains() and read().
class WeightSource {
public:
    WeightSource() = default;
    virtual ~WeightSource() = default;
    WeightSource(const WeightSource&) = delete;
    WeightSource& operator=(const WeightSource&) = delete;

    virtual bool contains(const std::string& name) const = 0;
    /// Returns the tensor on the CPU. It may be called from a prefetching thread, so it must be thread-safe.
    virtual at::Tensor read(const std::string& name) const = 0;
    /// The bytes that read() takes from the disk for that tensor; 0 if it is in memory.
    virtual int64_t bytesOnDisk(const std::string& /*name*/) const { return 0; }

    /// Returns the tensor on `device`, for one call of its module. The hook passes it to giveBack() after the
    /// call. The default reads it and moves it there.
    virtual at::Tensor borrow(const std::string& name, c10::Device device);
    virtual void giveBack(const at::Tensor& /*borrowed*/) noexcept {}

    /// Advance notice that the tensor will be borrowed, after those that were announced before it.
    virtual void expect(const std::string& /*name*/) {}
    /// After that notice: whether borrowing it needs no wait.
    virtual bool isAtHand(const std::string& /*name*/) const { return false; }

    // The library's own sources override these two, whose types are not public.
    /// Where the tensor lies in a file, so that it can be read in slices and past the page cache. Null if
    /// only read() can get it.
    virtual std::shared_ptr<const TensorLocation> locate(const std::string& /*name*/) const {
        return nullptr;
    }
    /// A StoredMatrix that a module on `device` uses in place of the tensor. Null if it should use the plain
    /// tensor.
    virtual std::shared_ptr<const StoredMatrix> matrix(const std::string& /*name*/, c10::Device /*device*/) {
        return nullptr;
    }
};

/// A source for tensors that are already in memory. read() throws InputError for a name that it lacks.
class MemoryWeights final : public WeightSource {
public:
    explicit MemoryWeights(std::map<std::string, at::Tensor> tensors) : tensors_(std::move(tensors)) {}

    bool contains(const std::string& name) const override { return tensors_.contains(name); }
    at::Tensor read(const std::string& name) const override;

private:
    std::map<std::string, at::Tensor> tensors_;
};

/// A view of the part of `source` below the module path `prefix`, in which "weight" means "<prefix>.weight".
std::shared_ptr<WeightSource> viewUnder(std::shared_ptr<WeightSource> source, std::string prefix);

}  // namespace layerlane
