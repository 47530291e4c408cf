#include "core/engine/open/open_model.h"

#include "core/base/log.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/engine/open/attach_draft.h"
#include "core/engine/open/choose_opener.h"
#include "core/inputs/tokenizer_source.h"
#include "core/plan/cost/attention_memory.h"
#include "core/plan/layout.h"

namespace layerlane {

OpenModel::OpenModel(ModelReference reference, const Progress& progress, Download download)
    : reference_(std::move(reference)) {
    const ModelSource source(reference_, progress, download);
    opener_ = chooseOpener(source);
    contents_ = source.startContents();
    opener_->open(source, contents_);
    source.finishContents(contents_);
    openDraft(progress, download);
    if (contents_.readiness != Readiness::OutlineOnly && summary().task != Task::RunGraph)
        contents_.summary.outline.setTokenizerMemory(tokenizerSource().estimateMemory());
    if (summary().randomWeights) tokenizer();  // The demo's files are deleted with its source.
    if (contents_.readiness == Readiness::Ready) renewDispatcher();
}

void OpenModel::openDraft(const Progress& progress, Download download) {
    if (reference_.draft.kind == DraftModel::Kind::None) return;
    if (reference_.draft.kind == DraftModel::Kind::Head) return attachDraftHead(contents_);
    std::optional<OpenModel> smaller;
    try {
        smaller.emplace(reference_.ofDraft(), progress, download);
    } catch (const InputError& error) {
        throw InputError(concat("The draft cannot be opened. ", error.what()));
    }
    attachDraft(contents_, std::move(smaller->contents_), smaller->reference().name());
}

void OpenModel::renewDispatcher() {
    dropKeptSession();
    sessionPlan_ = {};
    dispatcher_ = std::make_unique<Dispatcher>(
        module(), DispatchOptions{.checkpoint = fusion_ ? fusion_->weights() : weights(),
                                  .offloadBuffers = true,
                                  .exactProducts = exactProducts_,
                                  .packs = true});
}

void OpenModel::setExactProducts(bool exact) {
    if (std::exchange(exactProducts_, exact) != exact) dropKeptSession();
    if (dispatcher_) dispatcher_->setExactProducts(exact);
}

void OpenModel::requireModules() const {
    if (contents_.readiness == Readiness::OutlineOnly) throw InputError(summary().describeObstacle());
}

Model& OpenModel::module() const {
    requireModules();
    return *contents_.module;
}

std::unique_ptr<Model> OpenModel::buildTwin() const {
    requireModules();
    return opener_->buildModules();
}

std::shared_ptr<const TensorLocation> OpenModel::locate(const std::string& name) const {
    if (contents_.readiness == Readiness::Ready) return weights()->locate(name);
    const auto found = contents_.stored->find(name);
    if (found == contents_.stored->end()) return nullptr;
    return {contents_.stored, &found->second};
}

bool OpenModel::ownsFile(const std::filesystem::path& path) const {
    return isSameFileAsAny(path, contents_.files);
}

const Tokenizer& OpenModel::tokenizer() {
    if (!tokenizer_) {
        tokenizer_ = tokenizerSource().load();
        trimHeap();
    }
    return *tokenizer_;
}

void OpenModel::loadTokenizerAhead() {
    try {
        if (outline().tokenizerMemory().held > 0) tokenizer();
    } catch (const InputError&) {
        tokenizer_.reset();
    }
}

const Tokenizer* OpenModel::tokenizerIfUsable() {
    if (!tokenizer_ && !tokenizerSource().hasVocabulary()) return nullptr;
    try {
        return &tokenizer();
    } catch (const InputError& error) {
        warn(concat("The output is shown as token ids, because ", error.what()));
        return nullptr;
    }
}

void OpenModel::requireWeights() const {
    if (awaitsDownload())
        throw InputError("The model was opened without its weights. Open it again to download them.");
    if (contents_.readiness != Readiness::Ready) throw InputError(summary().describeObstacle());
}

Dispatcher& OpenModel::dispatcher() {
    requireWeights();
    return *dispatcher_;
}

void OpenModel::allow(SpareMemory spare, const DraftCosts& drafts) {
    dispatcher().setSpareMemory(std::move(spare));
    draftCosts_ = drafts;
}

void OpenModel::place(const Plan& plan, const Progress& progress, std::optional<PromptRoute> route) {
    requireWeights();
    const Layout checked(outline(), plan);
    Plan whole = fusion_ ? fusion_->outline().keepingJointsWhole(plan) : plan;
    if (whole != plan) warn(FusedOutline::jointsMoved);
    const std::optional<Plan> before = this->plan();
    const Layout layout(outline(), whole);
    if (layout.usesOtherHosts() && self_.isHere() && others_ == nullptr)
        throw InputError(
            "The plan uses another computer, which only the window and the command line can add.");
    const OwnPlan own(whole, layout, self_);
    dispatcher().apply(fusion_ ? fusion_->outline().translate(own.plan) : own.plan, progress, own.absent);

    std::vector<HostStage> stages = stagesOf(layout);
    // A block's state does not follow it to another computer.
    if (stages != sessionPlan_.stages) dropKeptSession();
    if (keptSession_ && before != whole)
        keptSession_->noteNewPlan(
            !before || !std::ranges::equal(Layout(outline(), *before).placements(), layout.placements(), {},
                                           &Placement::precision, &Placement::precision));
    const std::vector<Module*> byId = modules();
    // What earlier turns have taught about guessing holds for as long as the plan does.
    std::shared_ptr<Guesser> guesser = sessionPlan_.guesser;
    if (before != whole || !guesser || guesser->source() != draftCosts_.source || !draftCosts_.areCorrected)
        guesser = draftCosts_.source != DraftSource::None ? std::make_shared<Guesser>(draftCosts_) : nullptr;
    sessionPlan_ = {{},
                    route ? std::move(*route) : PromptRoute::holdingBlocks(layout),
                    dispatcher_.get(),
                    std::move(guesser),
                    stages.empty() ? nullptr : others_,
                    std::move(stages)};
    for (ModuleId id = 0; id < outline().size(); ++id) {
        if (hasPlaceableCache(outline()[id])) sessionPlan_.caches[byId[id]] = layout[id].cache;
    }
    plan_ = std::move(whole);
}

void OpenModel::workAs(Host self, Hosts* others) {
    self_ = self;
    others_ = others;
}

Session& OpenModel::keptSession(int64_t capacity, int64_t chunkTokens) {
    if (!keptSession_ || keptSession_->capacity() != capacity || keptSession_->chunkTokens() != chunkTokens)
        keptSession_ = std::make_unique<Session>(module(), capacity, chunkTokens, &sessionPlan_);
    return *keptSession_;
}

std::optional<Plan> OpenModel::plan() const {
    if (!dispatcher_ || !dispatcher_->plan()) return std::nullopt;
    return fusion_ || !sessionPlan_.stages.empty() ? plan_ : dispatcher_->plan();
}

void OpenModel::fuse(const std::vector<std::string>& excluded) {
    requireWeights();
    if (!contents_.isBuiltIn || outline().draft()) throw InputError(summary().whyItCannotFuse);
    for (const std::string& path : excluded) module().module(path);
    if (const std::string obstacle = whyItCannotFuse(module(), excluded); !obstacle.empty())
        throw InputError(obstacle);
    dispatcher_->withdraw();
    fusion_ = std::make_unique<Fusion>(module(), outline(), weights(), excluded);
    renewDispatcher();
}

void OpenModel::unfuse() {
    if (!fusion_) throw InputError("The model is not fused, so there is nothing to reverse.");
    dispatcher_->withdraw();
    fusion_.reset();
    renewDispatcher();
}

SavedModel OpenModel::save(const SaveOptions& options, const Progress& progress) const {
    ModelReference alone = reference_;
    alone.draft = {};
    if (opener_->mustDownloadToSave() || alone != reference_)
        return OpenModel(alone, progress, Download::Everything).save(options, progress);
    return opener_->save(contents_, options, progress);
}

}  // namespace layerlane
