#include "core/engine/open/openers.h"

namespace layerlane {
namespace {

class PipelineOpener final : public Opener {
public:
    explicit PipelineOpener(Checkpoint checkpoint) : checkpoint_(std::move(checkpoint)) {}

    void open(const ModelSource& source, ModelContents& contents) override {
        contents.summary =
            source.inferSummary(checkpoint_, "It is a diffusers pipeline, and none of those is built in.");
        source.addCheckpoint(std::move(checkpoint_), contents);
    }

    SavedModel save(const ModelContents& /*contents*/, const SaveOptions& /*options*/,
                    const Progress& /*progress*/) const override {
        throw InputError(
            "A diffusers pipeline cannot be saved as a folder for transformers. Save each of its "
            "components.");
    }

private:
    Checkpoint checkpoint_;
};

}  // namespace

std::unique_ptr<Opener> pipelineOpener(Checkpoint checkpoint) {
    return std::make_unique<PipelineOpener>(std::move(checkpoint));
}

}  // namespace layerlane
