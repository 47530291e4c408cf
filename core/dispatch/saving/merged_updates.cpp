#include "core/dispatch/saving/merged_updates.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/nn/adaptable.h"

namespace layerlane {
namespace {

TensorLocation takeFactor(TensorIndex& tensors, const std::string& name) {
    TensorLocation location = tensors.at(name);
    tensors.erase(name);
    return location;
}

/// Adds `scale` × B A to a matrix, or its transpose if the matrix has a row for each input.
TensorSaver::Change addingProduct(const TensorLocation& a, const TensorLocation& b, double scale,
                                  bool isTransposed) {
    return [=] {
        const at::Tensor left = isTransposed ? readTensor(a, at::kFloat).t() : readTensor(b, at::kFloat);
        const at::Tensor right = isTransposed ? readTensor(b, at::kFloat).t() : readTensor(a, at::kFloat);
        return [=](const at::Tensor& rows, int64_t first) {
            return left.narrow(0, first, rows.size(0)).matmul(right).mul_(scale).add_(rows);
        };
    };
}

TensorSaver::Change addingBias(const TensorLocation& bias, double scale) {
    return [=] {
        return [scaled = readTensor(bias, at::kFloat) * scale](const at::Tensor& rows, int64_t first) {
            return scaled.narrow(0, first, rows.size(0)) + rows;
        };
    };
}

void requireMergeable(const Adaptable& layer, const LowRankUpdate& update) {
    const auto refuse = [&](const char* reason) {
        throw InputError(concat("The adapter cannot be merged into ", inQuotes(layer.path()), ", which ",
                                reason, ". Save without merging."));
    };
    const std::vector<Weight*> weights = layer.weights();
    if (weights.front()->encoding()) refuse("is quantised");
    if (update.hasBias && std::ranges::count(weights, "bias", &Weight::name) == 0)
        refuse("has no bias to take that of 'lora_bias'");
}

}  // namespace

std::map<std::string, TensorSaver::Change> takeUpdatesToMerge(Module& model, TensorIndex& tensors) {
    std::map<std::string, TensorSaver::Change> changes;
    for (const Module* module : model.subtree()) {
        const auto* layer = dynamic_cast<const Adaptable*>(module);
        const std::optional<LowRankUpdate> update = layer != nullptr ? layer->update() : std::nullopt;
        if (!update) continue;
        requireMergeable(*layer, *update);
        const std::string path = layer->path();
        const std::string pathOfB = joinPath(path, layer->nameOfB());
        changes[path + ".weight"] =
            addingProduct(takeFactor(tensors, joinPath(path, layer->nameOfA()) + ".weight"),
                          takeFactor(tensors, pathOfB + ".weight"), update->scale,
                          layer->rowIs() != Adaptable::RowIs::Output);
        if (update->hasBias)
            changes[path + ".bias"] = addingBias(takeFactor(tensors, pathOfB + ".bias"), update->scale);
    }
    return changes;
}

}  // namespace layerlane
