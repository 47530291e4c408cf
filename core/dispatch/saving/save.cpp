#include "core/dispatch/saving/save.h"

#include <map>

#include "core/base/error.h"
#include "core/dispatch/alignment_hook.h"
#include "core/dispatch/saving/tensor_saver.h"
#include "core/nn/adaptable.h"
#include "core/nn/dtypes.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

using WeightOrigins = std::map<const Weight*, AlignmentHook::Origin>;

void collectOrigins(const Hook& hook, WeightOrigins& origins) {
    if (const auto* alignment = dynamic_cast<const AlignmentHook*>(&hook))
        origins.merge(alignment->origins());
    if (const auto* sequence = dynamic_cast<const SequentialHook*>(&hook)) {
        for (const auto& part : sequence->hooks()) collectOrigins(*part, origins);
    }
}

void requireSavable(const Module& module) {
    if (module.className() == fusedLinearClass)
        throw InputError("The model is fused, and transformers could not load it so. Reverse that first.");
    if (const auto* layer = dynamic_cast<const Adaptable*>(&module); layer != nullptr && layer->update())
        throw InputError(
            "The model has an adapter, which transformers would not find among its weights. Save it with "
            "Pretrained::save().");
}

}  // namespace

SavedModel saveWeights(Module& model, const SaveOptions& options, const Progress& progress) {
    WeightOrigins origins;
    std::vector<const Weight*> weights;
    std::map<const Weight*, TensorSaver::Names> names;
    for (const Module* module : model.subtree()) {
        requireSavable(*module);
        for (const std::string& name : module->hooks().names())
            collectOrigins(*module->hooks().get(name), origins);
        for (const Weight* weight : module->weights()) {
            if (weight->kind() == Weight::Kind::TransientBuffer) continue;
            TensorSaver::Names& group = names[&weight->firstTied()];
            if (group.empty()) weights.push_back(weight);
            group.push_back(pathFrom(model, weight->path()));
        }
    }

    TensorSaver saver(options, progress);
    std::set<std::filesystem::path> sources;
    for (const Weight* weight : weights) {
        const auto origin = origins.find(weight);
        const bool hasOrigin = origin != origins.end();
        const auto location = hasOrigin ? origin->second.source->locate(origin->second.name) : nullptr;
        if (location) sources.insert(location->file->path());
        const TensorSaver::Names& group = names[&weight->firstTied()];
        if (!hasOrigin || !weight->peek().is_meta()) {
            saver.add(group, weight->peek(), [weight] { return weight->get(); });
        } else if (location && location->shape == weight->peek().sizes() &&
                   (location->isQuantised() || location->dtype == toDType(weight->peek().scalar_type()))) {
            saver.add(group, *location);
        } else {
            saver.add(group, weight->peek(),
                      [from = origin->second] { return from.source->read(from.name); });
        }
    }
    return saver.write(
        {.isSource = [&](const std::filesystem::path& path) { return isSameFileAsAny(path, sources); }});
}

}  // namespace layerlane
