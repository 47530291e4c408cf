#include "core/engine/open/fusion.h"

#include <map>

#include "core/base/module_path.h"
#include "core/checkpoint/formats/file_views.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

/// Reads a joined tensor from where its parts lie, so that the disk lane needs no copy of it.
class JoinedWeights final : public WeightSource {
public:
    JoinedWeights(std::shared_ptr<WeightSource> original, const std::vector<FusedJoint>& joints,
                  at::ScalarType dtype)
        : original_(std::move(original)), dtype_(dtype) {
        for (const FusedJoint& joint : joints) {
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
    : model_(model), outline_{{}, fuse(model, excluded)}, modules_(original.size()) {
    try {
        // A model that is only planned may have none.
        if (weights)
            weights_ = std::make_shared<JoinedWeights>(std::move(weights), outline_.joints, model.dtype());
    } catch (const InputError&) {
        unfuse(model);
        throw;
    }
    outline_.modules = outlineOf(model, [this](const std::string& name) {
        return weights_ && weights_->contains(name) ? weights_->bytesOnDisk(name) : 0;
    });
    outline_.modules.setTokenizerMemory(original.tokenizerMemory());
    std::map<std::string, std::string> firstParts;
    for (const FusedJoint& joint : outline_.joints) firstParts[joint.path] = joint.parts.front();
    for (Module* module : model.subtree()) {
        const std::string path = module->path();
        if (const auto id = original.find(firstParts.contains(path) ? firstParts[path] : path))
            modules_[*id] = module;
    }
}

}  // namespace layerlane
