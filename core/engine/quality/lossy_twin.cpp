#include "core/engine/quality/lossy_twin.h"

#include <ATen/ATen.h>

#include "core/dispatch/streaming/disk_rows.h"
#include "core/nn/stored_matrix.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

class RoundedMatrix final : public StoredMatrix {
public:
    RoundedMatrix(DiskRows rows, const Rounding& rounding) : rows_(std::move(rows)), rounding_(rounding) {}

    void forEachSlice(const Visit& visit) const override {
        rows_.forEachSlice(nullptr,
                           [&](int64_t row, const WeightRows& slice) { visit(row, rounded(slice)); });
    }
    WeightRows gather(const at::Tensor& indices) const override {
        int64_t bytesRead = 0;
        return rounded(rows_.gather(indices, bytesRead));
    }
    const WeightRows* resident() const override { return nullptr; }
    int64_t bytes() const override { return 0; }
    const Encoding& encoding() const override { return plain_; }
    bool wantsExactProducts() const override { return true; }
    std::unique_ptr<StoredMatrix> forGpu(int64_t /*tokens*/) const override { return nullptr; }
    c10::Device device() const override { return at::kCPU; }

private:
    WeightRows rounded(const WeightRows& slice) const {
        const at::Tensor values = slice.widened(at::kFloat).clone();
        const at::Tensor some = values.slice(0, 0, values.size(0), rounding_.rowStep);
        some.lerp_(WeightRows::reduced(some.contiguous(), rounding_.precision).widened(at::kFloat),
                   rounding_.gain);
        return {values.to(rows_.original().like().scalar_type())};
    }

    DiskRows rows_;
    Rounding rounding_;
    Encoding plain_;
};

}  // namespace

LossyTwin::LossyTwin(const OpenModel& model)
    : weights_(model.weights()), twin_(model.buildTwin()), modules_(twin_->subtree()) {}

std::string LossyTwin::storedName(const Weight& weight) const {
    return weights_->contains(weight.path()) ? weight.path() : weight.firstTied().path();
}

Value LossyTwin::call(ModuleId id, const Arguments& input, const Rounding& rounding) const {
    Module& module = *modules_[id];
    Weight& matrix = *module.weights().front();
    matrix.setStored(std::make_shared<RoundedMatrix>(
        DiskRows(weights_, storedName(matrix), matrix, Precision::Model), rounding));
    std::vector<Weight*> loaded{&matrix};
    // A bias, and an adapter's factors.
    for (const Module* part : module.subtree()) {
        for (Weight* weight : part->weights()) {
            if (weight->isLoaded()) continue;
            weight->set(DiskWeight(weights_, storedName(*weight), weight->peek()).readWhole());
            loaded.push_back(weight);
        }
    }
    Value output = module.call(input);
    for (Weight* weight : loaded) weight->unload();
    return output;
}

int64_t LossyTwin::workingBytes(const OutlineModule& module, int64_t tokens) {
    // A slice as it is read, rounded and passed on, and three times in float32.
    constexpr int64_t bytesPerElement = 20;
    const OutlineTensor& matrix = module.tensors.front();
    const int64_t elements = module.demands.gathersRows ? tokens * matrix.width : FileSlice(matrix).elements;
    const ModuleDemands& demands = module.demands;
    return bytesPerElement * elements +
           tokens * (demands.inputBytes + demands.outputBytes + demands.cpuWorkingBytes);
}

}  // namespace layerlane
