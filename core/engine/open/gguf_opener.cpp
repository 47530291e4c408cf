#include "core/engine/open/openers.h"

namespace layerlane {
namespace {

class GgufOpener final : public Opener {
public:
    explicit GgufOpener(Checkpoint checkpoint) : checkpoint_(std::move(checkpoint)) {}

    void open(const ModelSource& source, ModelContents& contents) override {
        contents.summary = source.inferSummary(
            checkpoint_,
            "Layerlane does not compute with GGUF's types. Export the plan, and run it in llama.cpp.");
        source.addCheckpoint(std::move(checkpoint_), contents);
    }

    SavedModel save(const ModelContents& /*contents*/, const SaveOptions& /*options*/,
                    const Progress& /*progress*/) const override {
        throw InputError(
            "A GGUF model cannot be saved as a folder for transformers. Save the model that it was made "
            "from.");
    }

private:
    Checkpoint checkpoint_;
};

}  // namespace

std::unique_ptr<Opener> ggufOpener(Checkpoint checkpoint) {
    return std::make_unique<GgufOpener>(std::move(checkpoint));
}

}  // namespace layerlane
