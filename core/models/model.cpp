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
    traits.isDraftHead = options.isDraftHead;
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

Model& Model::attachDraft(std::unique_ptr<Model> smaller) {
    draft_ = smaller.get();
    draft_->isDraft_ = true;
    adopt(std::string(draftPath), std::move(smaller));
    return *draft_;
}

bool Model::checksGuesses() const {
    if (!traits_.takesChunks()) return false;
    const auto checks = [](const Module* module) {
        const auto* part = dynamic_cast<const Composite*>(module);
        return part == nullptr || part->checksGuesses();
    };
    return std::ranges::all_of(children(), [&](const auto& child) {
        return child.get() == draft_ || std::ranges::all_of(child->subtree(), checks);
    });
}

ModuleDemands Model::demands() const {
    // Ids, positions and padding in a few copies.
    constexpr int64_t indices = 64;
    ModuleDemands own = Stack::demands();
    for (const auto& child : children()) own.heldBytes[child->name()] += indices;
    if (!traits_.featureShape.empty()) own.featureBytes = bytes(c10::multiply_integers(traits_.featureShape));
    own.operators = 15;
    own.takesChunks = traits_.takesChunks();
    own.checksGuesses = checksGuesses();
    own.isDraft = isDraft_;
    return own;
}

}  // namespace layerlane
