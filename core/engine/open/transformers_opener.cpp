#include "core/base/strings.h"
#include "core/dispatch/sources/checkpoint_weights.h"
#include "core/engine/open/openers.h"
#include "core/engine/open/save_model.h"
#include "core/graph/torch_export_command.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

class TransformersOpener final : public Opener {
public:
    TransformersOpener(Architecture architecture, Checkpoint checkpoint)
        : architecture_(std::move(architecture)),
          checkpoint_(std::move(checkpoint)),
          format_(checkpoint_.format),
          leftOut_(checkpoint_.leftOut) {}

    void open(const ModelSource& source, ModelContents& contents) override {
        reference_ = source.reference();
        adapter_ = source.adapter();
        isRemote_ = source.isRemote(checkpoint_);
        const std::string obstacle =
            architecture_.isBuilt() ? bindWeights(contents) : architecture_.obstacle();
        if (obstacle.empty()) {
            architecture_.moveInto(contents);
            contents.readiness = isRemote_ ? Readiness::AwaitsDownload : Readiness::Ready;
            source.fetchCompanions(contents);
        } else {
            contents.summary = source.inferSummary(checkpoint_, obstacle);
            // A graph would have neither the adapter nor the pooling.
            if (!isOffloadFolder() && !adapter_ && !source.embedding()) {
                contents.summary.torchExportCommand =
                    torchExportCommandFor(reference_, contents.folder, contents.config.json);
                contents.summary.torchExportPackages = torchExportPackagesFor(contents.config.json);
            }
        }
        source.addCheckpoint(std::move(checkpoint_), contents);
        if (!isRemote_) return;
        // Remote tensors served for their sizes, and nothing may read them from now on.
        architecture_.forgetTensors();
        contents.weights.reset();
    }

    std::unique_ptr<Model> buildModules() const override { return architecture_.buildModules(); }

    bool mustDownloadToSave() const override { return isRemote_; }

    SavedModel save(const ModelContents& contents, const SaveOptions& options,
                    const Progress& progress) const override {
        return saveTransformersModel(
            {reference_, leftOut_, contents, architecture_.options(), adapter_.get()}, options, progress);
    }

private:
    bool isOffloadFolder() const { return format_ == Checkpoint::Format::OffloadFolder; }

    bool holdsAnyTensorOf(Model& model) const {
        const Outline outline = outlineOf(model);
        const StoredNames& names = model.traits().names;
        // Renaming takes long for a large mixture, and is seldom needed to find one.
        return holdsAnyOf(checkpoint_.tensors, outline, names.basePrefix) ||
               holdsAnyOf(names.atRunTime(checkpoint_.tensors), outline, names.basePrefix);
    }

    /// Sets the contents' weights, or else gives why the modules cannot run with this checkpoint.
    std::string bindWeights(ModelContents& contents) {
        const std::string fileName = utf8(checkpoint_.file);
        const std::string& configName = contents.config.name;
        const bool isOtherClass = architecture_.standsInForAnotherClass();
        if (!checkpoint_.tensors.empty() && !holdsAnyTensorOf(architecture_.module()))
            return concat(fileName, " holds none of the tensors that ", configName, " calls for.");
        architecture_.rebuildFor(checkpoint_.tensors);
        if (!architecture_.isBuilt()) return architecture_.obstacle();

        Model& model = architecture_.module();
        try {
            contents.weights = std::make_shared<CheckpointWeights>(
                outlineOf(model), *architecture_.options().stored, fileName, model.traits().names.basePrefix);
        } catch (const InputError& error) {
            // An offload folder holds only a part of its model.
            if (isOffloadFolder()) return error.what();
            if (!isOtherClass) throw;
            return concat(configName, " names another class than ", model.className(),
                          ", which is built in.");
        }
        return "";
    }

    Architecture architecture_;
    Checkpoint checkpoint_;
    Checkpoint::Format format_;
    std::string leftOut_;
    ModelReference reference_;
    std::shared_ptr<const Adapter> adapter_;
    bool isRemote_ = false;
};

}  // namespace

std::unique_ptr<Opener> transformersOpener(Architecture architecture, Checkpoint checkpoint) {
    return std::make_unique<TransformersOpener>(std::move(architecture), std::move(checkpoint));
}

}  // namespace layerlane
