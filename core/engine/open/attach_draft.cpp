#include "core/engine/open/attach_draft.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/module_path.h"
#include "core/dispatch/sources/checkpoint_weights.h"
#include "core/dispatch/sources/quantised_matrices.h"
#include "core/models/draft_head.h"
#include "core/models/families.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

class WeightsWithDraft final : public WeightSource {
public:
    WeightsWithDraft(std::shared_ptr<WeightSource> model, std::shared_ptr<WeightSource> draft)
        : model_(std::move(model)), draft_(std::move(draft)) {}

    bool contains(const std::string& name) const override { return sourceOf(name).contains(within(name)); }
    at::Tensor read(const std::string& name) const override { return sourceOf(name).read(within(name)); }
    int64_t bytesOnDisk(const std::string& name) const override {
        return sourceOf(name).bytesOnDisk(within(name));
    }
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const override {
        return sourceOf(name).locate(within(name));
    }

private:
    const WeightSource& sourceOf(const std::string& name) const {
        return isWithin(name, draftPath) ? *draft_ : *model_;
    }
    static std::string within(const std::string& name) {
        return isWithin(name, draftPath) ? name.substr(std::min(draftPath.size() + 1, name.size())) : name;
    }

    std::shared_ptr<WeightSource> model_;
    std::shared_ptr<WeightSource> draft_;
};

void requireUseForDraft(const ModelContents& model) {
    if (!model.isBuiltIn || !model.module->checksGuesses())
        throw InputError(
            "This model cannot check guesses, so a draft is of no use to it. That takes a built-in model "
            "which "
            "continues text, without sparse attention or several streams.");
}

/// Brings the weights and the summary up to date, once the draft is among the modules.
void takeUpDraft(ModelContents& model, std::shared_ptr<WeightSource> weights) {
    if (model.weights && weights)
        model.weights = std::make_shared<WeightsWithDraft>(model.weights, std::move(weights));
    model.summary.outline = outlineOf(*model.module, [&](const std::string& name) {
        return model.weights && model.weights->contains(name) ? model.weights->bytesOnDisk(name) : 0;
    });
    model.summary.whyItCannotFuse = "A model that has a draft cannot be fused.";
}

/// The name of the first matrix whose module has that trait.
std::string matrixThat(bool ModuleDemands::* trait, const Outline& outline) {
    return std::ranges::find_if(
               outline.modules(),
               [&](const OutlineModule& module) { return module.demands.*trait && !module.isDormant; })
        ->tensors.front()
        .name;
}

}  // namespace

void attachDraft(ModelContents& model, ModelContents smaller, const std::string& name) {
    requireUseForDraft(model);
    const ModelSummary& summary = smaller.summary;
    if (!smaller.isBuiltIn || !smaller.module->traits().takesChunks())
        throw InputError(concat("The draft ", inQuotes(name),
                                " is not a built-in model that continues text. ", summary.whyItCannotRun));
    // The models of one family pad their tables to different lengths.
    if (std::abs(summary.vocabulary - model.summary.vocabulary) > model.summary.vocabulary / 50)
        throw InputError(concat("The draft ", inQuotes(name), " has ", summary.vocabulary,
                                " tokens, and the model has ", model.summary.vocabulary,
                                ". Choose a smaller model with the same tokenizer."));
    if (model.readiness == Readiness::Ready && smaller.readiness == Readiness::WithoutWeights)
        throw InputError(concat("The draft ", inQuotes(name), " cannot run. ", summary.whyItCannotRun));
    model.readiness = std::min(model.readiness, std::max(smaller.readiness, Readiness::AwaitsDownload));
    model.files.merge(smaller.files);
    model.module->attachDraft(std::move(smaller.module));
    takeUpDraft(model, std::move(smaller.weights));
}

void attachDraftHead(ModelContents& model) {
    requireUseForDraft(model);
    const DraftHead head(model.config.view(), model.module->traits());
    const JsonView config(head.config(), model.config.name);
    ModelOptions options{.dtype = model.module->dtype(), .isDraftHead = true};
    std::unique_ptr<Model> module = buildModel(config, options);
    const std::map<std::string, std::string> shared{
        {"model.embed_tokens.weight", matrixThat(&ModuleDemands::gathersRows, model.summary.outline)},
        {"lm_head.weight", matrixThat(&ModuleDemands::makesLogits, model.summary.outline)}};

    std::shared_ptr<WeightSource> weights;
    if (model.readiness == Readiness::Ready) {
        TensorIndex tensors = module->traits().names.atRunTime(head.tensorsIn(*model.stored));
        if (tensors.empty())
            throw InputError("The model's checkpoint has no draft head. Name a smaller model instead.");
        if (const QuantisationConfig& quantisation = module->materials().quantisation;
            !quantisation.name.empty())
            tensors = withMatricesGathered(std::move(tensors), *module, quantisation, "");
        for (const auto& [own, models] : shared) addTensor(tensors, own, *model.weights->locate(models));
        options.stored = std::make_shared<const TensorIndex>(std::move(tensors));
        module = buildModel(config, options);
        weights =
            std::make_shared<CheckpointWeights>(outlineOf(*module), *options.stored, "The draft head", "");
    }
    Model& attached = model.module->attachDraft(std::move(module));
    for (const auto& [own, models] : shared) attached.weight(own).tieTo(model.module->weight(models));
    takeUpDraft(model, std::move(weights));
}

}  // namespace layerlane
