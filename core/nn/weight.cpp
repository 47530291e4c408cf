#include "core/nn/weight.h"

#include <ATen/ATen.h>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/nn/module.h"
#include "core/nn/stored_matrix.h"

namespace layerlane {

Weight::Weight(const Module& owner, std::string name, const at::Tensor& tensor, Kind kind)
    : owner_(owner),
      name_(std::move(name)),
      kind_(kind),
      tensor_(tensor),
      shapeOnly_(tensor.is_meta() ? tensor : at::empty(tensor.sizes(), tensor.options().device(at::kMeta))) {}

Weight::~Weight() {
    leaveGroup();
}

std::string Weight::path() const {
    return joinPath(owner_.path(), name_);
}

const at::Tensor& Weight::get() const {
    if (!isLoaded()) {
        throw Error(
            concat("The weight ", inQuotes(path()), " is used while it is not loaded. Dispatch the model ",
                   "first; if a parent uses it without calling its module, name the parent's class as ",
                   "a preload class."));
    }
    if (!stored_) return tensor_;
    if (!assembled_.defined()) {
        at::Tensor whole;
        stored_->forEachSlice([&](int64_t first, const WeightRows& slice) {
            if (!whole.defined())
                whole = at::empty(shapeOnly_.sizes(), shapeOnly_.options().device(slice.values.device()));
            (storesTranspose(slice.encoding.codec) ? whole.t() : whole)
                .narrow(0, first * slice.rowsInEach(), slice.rows())
                .copy_(slice.widened(whole.scalar_type()));
        });
        assembled_ = whole;
    }
    return assembled_;
}

void Weight::set(at::Tensor tensor) {
    if (tensor.sizes() != shapeOnly_.sizes() || tensor.scalar_type() != shapeOnly_.scalar_type()) {
        const auto describe = [](const at::Tensor& t) {
            return concat(c10::toString(t.scalar_type()), " ", formatShape(t.sizes().vec()));
        };
        throw InputError(concat("The weight ", inQuotes(path()), " is ", describe(shapeOnly_),
                                " but was given ", describe(tensor),
                                ". Use the weights that belong to this model."));
    }
    unload();
    tensor_ = std::move(tensor);
}

void Weight::unload() noexcept {
    owner_.dropShortcuts();
    tensor_ = shapeOnly_;
    stored_.reset();
    assembled_.reset();
}

void Weight::setStored(std::shared_ptr<const StoredMatrix> matrix) {
    unload();
    stored_ = std::move(matrix);
}

void Weight::tieTo(Weight& other) {
    if (&firstTied() == &other.firstTied()) return;
    set(other.tensor_);
    leaveGroup();
    if (!other.tied_) other.tied_ = std::make_shared<std::vector<Weight*>>(1, &other);
    tied_ = other.tied_;
    tied_->push_back(this);
}

at::Tensor Weight::tiedCopyOn(c10::Device device) const {
    if (!tied_) return {};
    for (const Weight* other : *tied_) {
        if (other != this && other->tensor_.device() == device) return other->tensor_;
    }
    return {};
}

void Weight::leaveGroup() {
    if (tied_) std::erase(*tied_, this);
    tied_.reset();
}

}  // namespace layerlane
