#include "core/base/strings.h"
#include "core/dispatch/checkpoint_weights.h"
#include "core/engine/model_files.h"
#include "core/engine/open_model.h"
#include "core/graph/archive.h"
#include "core/graph/graph_weights.h"
#include "core/interpreter/program.h"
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

}  // namespace

void OpenModel::openGraph(ModelFiles& files, const std::string& name) {
    module_.reset();
    const auto file = files.fetchGraph(name);
    const std::string source = utf8(file->path());
    folder_ = files.folder().folder();
    files_.insert(file->path());
    GraphArchive archive = GraphArchive::read(file);
    if (archive.graph) {
        const JsonView notes(archive.notes, source);
        const std::string whyNoWeights = bindCheckpointBeside(*archive.graph, notes, files, files_);
        program_ =
            std::make_shared<const Program>(GraphModel(std::move(*archive.graph), notes, whyNoWeights));
        summary_ = program_->model().summary;
        stored_ = std::make_shared<const TensorIndex>(program_->model().tensors());
    } else {
        if (archive.state.empty()) throw InputError(concat(source, " cannot be read. ", archive.obstacle));
        summary_ = inferModel({.file = file->path(), .tensors = archive.state}, config_);
        summary_.format = graphFormat;
        summary_.whyItCannotRun = describeGraphObstacle(archive.obstacle);
        stored_ = std::make_shared<const TensorIndex>(std::move(archive.state));
    }
    if (!reference_.dtype.empty() && reference_.dtype != summary_.dtype) {
        throw InputError(concat(source, " computes in ", summary_.dtype,
                                ", and a graph's types are fixed. Export the model in ", reference_.dtype,
                                ", or ask for no other type."));
    }
    noteFilesOf(*stored_);
    if (!summary_.whyItCannotRun.empty()) return;
    fetchCompanions(files);
    module_ = buildTwin();
    weights_ = std::make_shared<CheckpointWeights>(outline(), *stored_, source);
}

}  // namespace layerlane
