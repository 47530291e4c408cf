#include "core/dispatch/sources/quantised_matrices.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/quantisation/stored_planes.h"
#include "core/checkpoint/stored_names.h"
#include "core/nn/layers.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

/// A module with further weights may be one that a program wrote for the planes themselves.
bool hasOnlyMatrixAndBias(const std::vector<Weight*>& weights) {
    return !weights.empty() && weights.front()->name() == "weight" && weights.front()->peek().dim() == 2 &&
           weights.front()->peek().numel() > 0 &&
           (weights.size() == 1 || (weights.size() == 2 && weights.back()->name() == "bias"));
}

}  // namespace

TensorIndex withMatricesGathered(TensorIndex tensors, Module& model, const QuantisationConfig& config,
                                 const std::string& basePrefix) {
    for (const Module* module : model.subtree()) {
        const std::vector<Weight*> weights = module->weights();
        if (!hasOnlyMatrixAndBias(weights)) continue;
        const std::string path = pathFrom(model, module->path());
        const auto refuse = [&](const std::string& how) {
            throw NotBuiltIn(notBuiltInQuantisation(concat("so that ", inQuotes(path), how)));
        };
        const std::vector<std::string> paths{path, withPrefixToggled(path, basePrefix)};
        const auto stored =
            std::ranges::find_if(paths, [&](const std::string& each) { return holdsPlanes(tensors, each); });
        if (stored == paths.end()) {
            // Its scales are somewhere else, as when all of a layer's experts share one tensor.
            const auto matrix = findStored(tensors, joinPath(path, "weight"), basePrefix);
            if (!config.name.empty() && matrix != tensors.end() && matrix->second.dtype.bits == 8)
                refuse(" is stored in 8 bits without scales of its own");
            continue;
        }
        if (dynamic_cast<const Linear*>(module) == nullptr)
            refuse(concat(" is a quantised ", module->className()));
        const at::Tensor& matrix = weights.front()->peek();
        gatherPlanes(tensors, *stored,
                     {.paths = paths,
                      .outputs = matrix.size(0),
                      .inputs = matrix.size(1),
                      .hasBias = weights.size() == 2},
                     config);
    }
    return tensors;
}

}  // namespace layerlane
