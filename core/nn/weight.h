// Public header.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace layerlane {

class Module;
class StoredMatrix;

/// A module's named slot for a tensor. While it is not loaded it holds a shape-only (meta) tensor.
class Weight {
public:
    enum class Kind : uint8_t {
        Parameter,
        Buffer,
        /// A buffer that checkpoints do not hold.
        TransientBuffer,
    };

    Weight(const Module& owner, std::string name, const at::Tensor& tensor, Kind kind);
    ~Weight();
    Weight(const Weight&) = delete;
    Weight& operator=(const Weight&) = delete;

    const std::string& name() const { return name_; }
    /// The full dotted name, which checkpoints use.
    std::string path() const;
    Kind kind() const { return kind_; }

    /// The tensor to compute with. Throws Error if it is not loaded, where LibTorch would quietly return a
    /// shape-only result. A matrix that its lane slices or keeps in fewer bits is put together for the asker,
    /// outside any budget.
    const at::Tensor& get() const;
    /// The tensor as it is. Shape-only if it is not loaded, or is such a matrix.
    const at::Tensor& peek() const { return tensor_; }
    bool isLoaded() const { return !tensor_.is_meta() || stored_; }

    /// The shape and dtype must stay the same.
    void set(at::Tensor tensor);
    void unload() noexcept;

    /// For the dispatcher and the built-in layers. Null unless it is such a matrix.
    const StoredMatrix* stored() const { return stored_.get(); }
    void setStored(std::shared_ptr<const StoredMatrix> matrix);

    /// Makes this weight share `other`'s storage, now and whenever both are on one device.
    void tieTo(Weight& other);
    /// The weight that the others of its tied group were tied to; itself if it is not tied.
    const Weight& firstTied() const { return tied_ ? *tied_->front() : *this; }
    bool isTied() const { return tied_ != nullptr; }
    /// The tensor that another weight of its group holds on `device`; undefined if none does.
    at::Tensor tiedCopyOn(c10::Device device) const;

private:
    void leaveGroup();

    const Module& owner_;
    std::string name_;
    Kind kind_;
    at::Tensor tensor_;
    at::Tensor shapeOnly_;
    std::shared_ptr<const StoredMatrix> stored_;
    mutable at::Tensor assembled_;
    std::shared_ptr<std::vector<Weight*>> tied_;
};

}  // namespace layerlane
