#include "core/dispatch/sources/weight_source.h"

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/device/devices.h"

namespace layerlane {
namespace {

class PrefixedWeights final : public WeightSource {
public:
    PrefixedWeights(std::shared_ptr<WeightSource> source, std::string prefix)
        : source_(std::move(source)), prefix_(std::move(prefix)) {}

    bool contains(const std::string& name) const override { return source_->contains(full(name)); }
    at::Tensor read(const std::string& name) const override { return source_->read(full(name)); }
    int64_t bytesOnDisk(const std::string& name) const override { return source_->bytesOnDisk(full(name)); }
    at::Tensor borrow(const std::string& name, c10::Device device) override {
        return source_->borrow(full(name), device);
    }
    void giveBack(const at::Tensor& borrowed) noexcept override { source_->giveBack(borrowed); }
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const override {
        return source_->locate(full(name));
    }

private:
    std::string full(const std::string& name) const { return joinPath(prefix_, name); }

    std::shared_ptr<WeightSource> source_;
    std::string prefix_;
};

}  // namespace

at::Tensor WeightSource::borrow(const std::string& name, c10::Device device) {
    return moveTensor(read(name), device);
}

at::Tensor MemoryWeights::read(const std::string& name) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) throw InputError(concat("The weight source has no ", inQuotes(name), "."));
    return found->second;
}

std::shared_ptr<WeightSource> viewUnder(std::shared_ptr<WeightSource> source, std::string prefix) {
    return std::make_shared<PrefixedWeights>(std::move(source), std::move(prefix));
}

}  // namespace layerlane
