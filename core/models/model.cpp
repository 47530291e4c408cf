#include "core/models/model.h"

#include <c10/util/accumulate.h>

#include <algorithm>

#include "core/base/error.h"

namespace layerlane {

Model::Model(Origin origin, ModelTraits traits, ModuleRole role)
    : Stack(std::move(origin), role), traits_(std::move(traits)) {
    if (!generates(traits_.task)) setCalls({.repeats = false});
}

std::unique_ptr<Model> Model::make(const std::string& className, const JsonView& config,
                                   const ModelOptions& options, ModelTraits traits) {
    if (traits.modelType.empty()) traits.modelType = config["model_type"].text();
    traits.hasGgufLayout = options.hasGgufLayout;
    if (options.embedding) traits.embedding = *options.embedding;
    if (traits.embedding.longestInput > 0 && hasContext(traits.task))
        traits.positionLimit = std::min(traits.positionLimit, traits.embedding.longestInput);
    auto materials = std::make_shared<const Materials>(
        Materials{options.dtype, QuantisationConfig::read(config), options.stored, traits.names.basePrefix});
    if (const std::string& obstacle = materials->quantisation.obstacle;
        !obstacle.empty() && !options.onlyForSizes)
        throw NotBuiltIn(obstacle);
    return std::make_unique<Model>(Origin{std::move(materials), className}, std::move(traits));
}

ModuleDemands Model::demands() const {
    // Ids, positions and padding in a few copies.
    constexpr int64_t indices = 64;
    ModuleDemands own = Stack::demands();
    for (const auto& child : children()) own.heldBytes[child->name()] += indices;
    if (!traits_.featureShape.empty()) own.featureBytes = bytes(c10::multiply_integers(traits_.featureShape));
    own.operators = 15;
    own.takesChunks = traits_.takesChunks();
    return own;
}

}  // namespace layerlane
