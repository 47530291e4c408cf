#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/checkpoint/folder/save_options.h"
#include "core/checkpoint/model_reference.h"
#include "core/dispatch/dispatcher.h"
#include "core/engine/open/download.h"
#include "core/engine/open/fusion.h"
#include "core/engine/open/opener.h"
#include "core/engine/session/session.h"
#include "core/inputs/text/tokenizer.h"
#include "core/models/families.h"
#include "core/plan/model/model_summary.h"

namespace layerlane {

/// A model of any format, with its modules built empty and bound to its checkpoint. No weight is read until
/// it is placed. A model that cannot run still has a summary. What depends on the format is left to an
/// Opener.
class OpenModel {
public:
    OpenModel(ModelReference reference, const Progress& progress = {},
              Download download = Download::WhatCanRun);

    const ModelReference& reference() const { return reference_; }
    const ModelSummary& summary() const { return contents_.summary; }
    const Outline& outline() const { return summary().outline; }
    /// Where its config and its preprocessor's files are.
    const std::filesystem::path& folder() const { return contents_.folder; }
    /// That folder too, unless its adapter brings a tokenizer and a chat template.
    const std::filesystem::path& tokenizerFolder() const { return contents_.tokenizerFolder; }
    const TokenizerSource& tokenizerSource() const { return *contents_.tokenizer; }
    JsonView config() const { return contents_.config.view(); }
    const std::vector<int64_t>& stopTokens() const { return contents_.stopTokens; }
    /// What its files say about generating, under the keys of a generation config.
    JsonView generationSettings() const {
        return contents_.generation ? contents_.generation->view() : config();
    }
    /// Whether those come from a GGUF's header.
    bool hasGgufSettings() const { return !contents_.generation; }
    /// Throws InputError unless it is built in, or a graph that can run.
    Model& module() const;
    /// Throws Error unless it is an exported graph.
    const Program& program() const { return opener_->program(); }
    /// Whether it could run, but must first be opened again with its weights.
    bool awaitsDownload() const { return contents_.readiness == Readiness::AwaitsDownload; }

    /// Where its weights lie; empty if it has none on this machine.
    const std::vector<TensorLocation>& tensors() const { return contents_.tensors; }
    /// Where one of the outline's tensors lies; null if that is not known, or not on this machine.
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const;
    const FilesToShare& filesToShare() const { return contents_.toShare; }
    /// Whether `path` is, or leads to, one of the files that make up the model.
    bool ownsFile(const std::filesystem::path& path) const;

    /// Both read it on first use. The first throws InputError where the second gives null.
    const Tokenizer& tokenizer();
    const Tokenizer* tokenizerIfUsable();
    /// Reads it now if a run would, since that takes more memory than a plan in force leaves. Any fault is
    /// left for the first use to report.
    void loadTokenizerAhead();

    /// Both throw InputError if there are no weights.
    void requireWeights() const;
    Dispatcher& dispatcher();

    /// See DispatchOptions::exactProducts.
    void setExactProducts(bool exact);
    bool hasExactProducts() const { return exactProducts_; }

    /// Plans are in the outline's names, fused or not. If it throws, it is as with Dispatcher::apply().
    /// Without a `route`, a prompt takes the one that fetches each streamed block once.
    void place(const Plan& plan, const Progress& progress = {}, std::optional<PromptRoute> route = {});
    /// For plans that use several computers: says which one this is, since it loads only that one's modules.
    /// `others` must outlive the model, and is null unless this one leads.
    void workAs(Host self, Hosts* others);
    /// Says what the budgets have room for under the next plan that is placed. Without this, the model
    /// guesses no tokens and caches no experts.
    void allow(SpareMemory spare, const DraftCosts& drafts);
    /// What that plan means for the model's sessions.
    const SessionPlan& sessionPlan() const { return sessionPlan_; }
    /// Nothing while none is in force.
    std::optional<Plan> plan() const;
    /// By the outline's ids. Fusing leaves some null.
    std::vector<Module*> modules() const { return fusion_ ? fusion_->modules() : module().subtree(); }

    /// The session that a conversation goes on with from turn to turn. One of other sizes is replaced.
    Session& keptSession(int64_t capacity, int64_t chunkTokens);
    /// Null if there is none.
    const Session* keptSession() const { return keptSession_.get(); }
    /// Frees its cache, so that the next turn reads everything.
    void dropKeptSession() { keptSession_.reset(); }

    /// Both leave the model unplaced, and throw InputError with the reason if they cannot be done.
    void fuse(const std::vector<std::string>& excluded = {});
    void unfuse();
    /// Null unless it is fused.
    const Fusion* fusion() const { return fusion_.get(); }

    /// The same model once more, empty and unfused. Throws where module() does.
    std::unique_ptr<Model> buildTwin() const;
    /// What to dispatch a twin with; null unless it has its weights.
    const std::shared_ptr<WeightSource>& weights() const { return contents_.weights; }

    /// Writes a folder that transformers loads, from the checkpoint and a few megabytes at a time, so it does
    /// not matter where the model is placed. Downloads what it must. If it throws, the folder is as it was.
    SavedModel save(const SaveOptions& options, const Progress& progress = {}) const;

private:
    void requireModules() const;
    void openDraft(const Progress& progress, Download download);
    void renewDispatcher();

    ModelReference reference_;
    std::unique_ptr<Opener> opener_;
    ModelContents contents_;
    std::optional<Tokenizer> tokenizer_;
    std::unique_ptr<Fusion> fusion_;
    /// The last that was put in force. The dispatcher has only this computer's part, in the fused names.
    Plan plan_;
    Host self_;
    Hosts* others_ = nullptr;
    bool exactProducts_ = false;
    std::unique_ptr<Dispatcher> dispatcher_;
    SessionPlan sessionPlan_;
    DraftCosts draftCosts_;
    std::unique_ptr<Session> keptSession_;
};

}  // namespace layerlane
