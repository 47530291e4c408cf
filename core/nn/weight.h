// Public header.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/base/encoding.h"

namespace layerlane {

class Module;
class StoredMatrix;

/// One named parameter or buffer of a module. Its shape and dtype are fixed, but its values can be loaded,
/// moved and dropped, which is how hooks place a model. It is in one of three states: not loaded, loaded as a
/// plain tensor, or loaded as a StoredMatrix.
class Weight {
public:
    enum class Kind : uint8_t {
        Parameter,
        Buffer,
        /// A buffer that the module computes for itself, and that is neither read from checkpoints nor saved.
        TransientBuffer,
    };

    /// Use Module::addParameter() or Module::addBuffer() rather than this. `owner` must outlive the weight.
    Weight(const Module& owner, std::string name, const at::Tensor& tensor, Kind kind);
    ~Weight();
    Weight(const Weight&) = delete;
    Weight& operator=(const Weight&) = delete;

    const std::string& name() const { return name_; }
    /// The owner's path and the weight's name, as in "model.norm.weight". Checkpoints use this name.
    std::string path() const;
    Kind kind() const { return kind_; }

    /// The tensor to compute with. Throws Error if the weight is not loaded, where LibTorch would quietly
    /// return a result without values.
    ///
    /// For a StoredMatrix, this assembles a full copy and keeps it until the weight is next set or unloaded.
    /// No budget allows for that copy, so layers use the functions in matrix_operations.h instead.
    const at::Tensor& get() const;
    /// The tensor, without loading or throwing. Use it for the shape and dtype: unless the weight is loaded
    /// as a plain tensor, this is a meta tensor, which has no values.
    const at::Tensor& peek() const { return tensor_; }
    bool isLoaded() const { return !tensor_.is_meta() || stored_; }

    /// Makes `tensor` the weight's value, without copying it. Throws InputError if its shape or dtype is not
    /// the weight's.
    void set(at::Tensor tensor);
    /// Drops the values, and keeps the shape and dtype.
    void unload() noexcept;

    /// The StoredMatrix that stands in for the tensor, or null if there is none. The dispatcher sets it, and
    /// the built-in layers read it.
    const StoredMatrix* stored() const { return stored_.get(); }
    /// Drops the tensor, and uses `matrix` in its place.
    void setStored(std::shared_ptr<const StoredMatrix> matrix);

    /// How its checkpoint encodes it, if it stays so on its lane and is decoded as it is used. Its shape and
    /// dtype are those of what it decodes to.
    const Encoding& encoding() const { return encoding_; }
    void setEncoding(const Encoding& encoding) { encoding_ = encoding; }

    /// Ties this weight to `other`, as a head is tied to an embedding. They share one tensor now, and
    /// whenever a hook puts both on the same device. Throws InputError if their shapes or dtypes differ.
    void tieTo(Weight& other);
    /// The first weight of its tied group, which identifies the group. An untied weight returns itself.
    const Weight& firstTied() const { return tied_ ? *tied_->front() : *this; }
    bool isTied() const { return tied_ != nullptr; }
    /// The tensor that another weight of its tied group has on `device`, or an undefined tensor if none has.
    at::Tensor tiedCopyOn(c10::Device device) const;

private:
    void leaveGroup();

    const Module& owner_;
    std::string name_;
    Kind kind_;
    at::Tensor tensor_;
    at::Tensor shapeOnly_;
    Encoding encoding_;
    std::shared_ptr<const StoredMatrix> stored_;
    /// The full copy that get() made of `stored_`, if it has made one.
    mutable at::Tensor assembled_;
    /// The members of its tied group, shared by all of them; null if it is not tied.
    std::shared_ptr<std::vector<Weight*>> tied_;
};

}  // namespace layerlane
