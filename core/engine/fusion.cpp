#include "core/engine/fusion.h"

#include <algorithm>
#include <set>

#include "core/base/module_path.h"
#include "core/checkpoint/file_views.h"
#include "core/dispatch/tensor_files.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

/// Reads a joined tensor from where its parts lie, so that the disk lane needs no copy of it.
class JoinedWeights final : public WeightSource {
public:
    JoinedWeights(std::shared_ptr<WeightSource> original, const std::vector<SharedInput::Joint>& joints,
                  at::ScalarType dtype)
        : original_(std::move(original)), dtype_(dtype) {
        for (const SharedInput::Joint& joint : joints) {
            for (const char* slot : {"weight", "bias"}) {
                std::vector<TensorLocation> parts;
                for (const std::string& part : joint.parts) {
                    if (const auto location = original_->locate(joinPath(part, slot)))
                        parts.push_back(*location);
                }
                if (!parts.empty())
                    joined_[joinPath(joint.path, slot)] =
                        std::make_shared<const TensorLocation>(viewJoined(std::move(parts)));
            }
        }
    }

    bool contains(const std::string& name) const override {
        return joined_.contains(name) || original_->contains(name);
    }
    at::Tensor read(const std::string& name) const override {
        return joined_.contains(name) ? readTensor(*joined_.at(name), dtype_) : original_->read(name);
    }
    int64_t bytesOnDisk(const std::string& name) const override { return locate(name)->bytes; }
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const override {
        return joined_.contains(name) ? joined_.at(name) : original_->locate(name);
    }

private:
    std::shared_ptr<WeightSource> original_;
    at::ScalarType dtype_;
    std::map<std::string, std::shared_ptr<const TensorLocation>> joined_;
};

}  // namespace

Fusion::Fusion(Model& model, const Outline& original, std::shared_ptr<WeightSource> weights,
               const std::vector<std::string>& excluded)
    : model_(model), joints_(fuse(model, excluded)), modules_(original.size()) {
    try {
        // A model that is only planned may have none.
        if (weights) weights_ = std::make_shared<JoinedWeights>(std::move(weights), joints_, model.dtype());
    } catch (const InputError&) {
        unfuse(model);
        throw;
    }
    outline_ = outlineOf(
        model, [this](const std::string& name) { return weights_ ? weights_->bytesOnDisk(name) : 0; });
    std::map<std::string, std::string> firstParts;
    for (const SharedInput::Joint& joint : joints_) firstParts[joint.path] = joint.parts.front();
    for (Module* module : model.subtree()) {
        const std::string path = module->path();
        if (const auto id = original.find(firstParts.contains(path) ? firstParts[path] : path))
            modules_[*id] = module;
    }
}

Plan Fusion::keepingJointsWhole(Plan plan, std::optional<Lane> lane) const {
    for (const SharedInput::Joint& joint : joints_) {
        std::vector<Placement> places;
        for (const std::string& part : joint.parts) {
            if (const Placement* place = plan.find(part)) places.emplace_back(*place).pinned = false;
        }
        if (places.empty() || std::ranges::count(places, places.front()) == std::ssize(places)) continue;
        Placement slowest = std::ranges::max(places, {}, &Placement::lane);
        slowest.lane = lane.value_or(slowest.lane);
        for (const std::string& part : joint.parts) plan.set(part, slowest);
    }
    return plan;
}

Plan Fusion::translate(const Plan& whole) const {
    Plan plan;
    for (const auto& [path, placement] : whole.entries()) {
        if (outline_.find(path)) plan.set(path, placement);
    }
    for (const SharedInput::Joint& joint : joints_) {
        if (const Placement* place = whole.find(joint.parts.front())) plan.set(joint.path, *place);
    }
    return plan;
}

}  // namespace layerlane
