#include "core/base/strings.h"
#include "core/dispatch/sources/checkpoint_weights.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/open/openers.h"
#include "core/graph/archive.h"
#include "core/graph/graph_weights.h"
#include "core/models/exported/exported_model.h"
#include "core/models/exported/program.h"
#include "core/plan/inferred/inferred_model.h"

namespace layerlane {
namespace {

/// Takes what the archive lacks from the checkpoint beside it. Gives why a weight would still be missing.
std::string bindCheckpointBeside(Graph& graph, const JsonView& notes, ModelFiles& files,
                                 std::set<std::filesystem::path>& indexes) {
    if (!needsCheckpoint(graph)) return "";
    const ModelFolder::Weights weights = files.findWeights();
    if (weights.name.empty()) return weights.whyNone;
    Checkpoint checkpoint = files.readCheckpoint(weights.name, /*downloads=*/true);
    bindCheckpoint(graph, checkpoint.tensors, notes["stored_names"]);
    indexes.merge(checkpoint.indexes);
    return concat(utf8(checkpoint.file),
                  " lacks it too. Put the checkpoint that it was exported from beside it.");
}

class GraphOpener final : public Opener {
public:
    explicit GraphOpener(std::string archiveName) : archiveName_(std::move(archiveName)) {}

    void open(const ModelSource& source, ModelContents& contents) override {
        if (source.adapter())
            throw InputError(
                concat("The adapter in ", source.adapterSummary().location,
                       " cannot be applied to the exported graph ", archiveName_,
                       ". Merge it with peft and export that, or leave it out (--adapter none)."));
        const auto file = source.files().fetchGraph(archiveName_);
        const std::string fileName = utf8(file->path());
        contents.files.insert(file->path());
        readArchive(file, source, contents);

        const std::string& chosen = source.reference().dtype;
        if (!chosen.empty() && chosen != contents.summary.dtype) {
            throw InputError(concat(fileName, " computes in ", contents.summary.dtype,
                                    ", and a graph's types are fixed. Export the model in ", chosen,
                                    ", or ask for no other type."));
        }
        if (!contents.summary.whyItCannotRun.empty()) return;
        source.fetchCompanions(contents);
        contents.module = buildModules();
        contents.weights =
            std::make_shared<CheckpointWeights>(contents.summary.outline, *contents.stored, fileName);
        contents.readiness = Readiness::Ready;
    }

    std::unique_ptr<Model> buildModules() const override {
        return buildExportedModel(program_,
                                  [](const TensorLocation& constant) { return readTensor(constant); });
    }

    const Program& program() const override { return program_ ? *program_ : Opener::program(); }

    SavedModel save(const ModelContents& /*contents*/, const SaveOptions& /*options*/,
                    const Progress& /*progress*/) const override {
        throw InputError(
            "An exported graph cannot be saved as a folder for transformers. Save the model that it was "
            "exported from.");
    }

private:
    /// If the nodes cannot be read, the outline is inferred from the archive's tensors.
    void readArchive(const std::shared_ptr<const InputFile>& file, const ModelSource& source,
                     ModelContents& contents) {
        const std::string fileName = utf8(file->path());
        GraphArchive archive = GraphArchive::read(file);
        if (archive.graph) {
            const JsonView notes(archive.notes, fileName);
            const std::string whyNoWeights =
                bindCheckpointBeside(*archive.graph, notes, source.files(), contents.files);
            program_ =
                std::make_shared<const Program>(GraphModel(std::move(*archive.graph), notes, whyNoWeights));
            contents.summary = program_->model().summary;
            contents.setStored(program_->model().tensors());
            return;
        }
        if (archive.state.empty()) throw InputError(concat(fileName, " cannot be read. ", archive.obstacle));
        contents.summary = inferModel({.file = file->path(), .tensors = archive.state}, source.config().json);
        contents.summary.format = graphFormat;
        contents.summary.whyItCannotRun = describeGraphObstacle(archive.obstacle);
        contents.setStored(std::move(archive.state));
    }

    std::string archiveName_;
    /// Null if the nodes cannot be read.
    std::shared_ptr<const Program> program_;
};

}  // namespace

std::unique_ptr<Opener> graphOpener(std::string archiveName) {
    return std::make_unique<GraphOpener>(std::move(archiveName));
}

}  // namespace layerlane
