#pragma once

#include <memory>

#include "core/base/error.h"
#include "core/base/progress.h"
#include "core/checkpoint/folder/save_options.h"
#include "core/engine/open/model_contents.h"

namespace layerlane {

class ModelSource;
class Program;

/// All that depends on the format of a model's files. An opener serves one model for as long as that is open.
/// To add a format, derive from this and add it to chooseOpener().
class Opener {
public:
    Opener() = default;
    virtual ~Opener() = default;
    Opener(const Opener&) = delete;
    Opener& operator=(const Opener&) = delete;

    /// Fills in `contents`, which has the source's config and folders already. It is called once, and reads
    /// no weights. Throws InputError if the files give not even an outline.
    virtual void open(const ModelSource& source, ModelContents& contents) = 0;

    /// Another empty copy of the modules. An opener whose models are all OutlineOnly need not have this.
    virtual std::unique_ptr<Model> buildModules() const { throw Error("The model has no modules to build."); }
    /// The nodes and the signature of an exported graph, whether or not it can run.
    virtual const Program& program() const { throw Error("The model is not an exported graph."); }

    /// Whether the model could be saved, but must first be opened again with all its weights.
    virtual bool mustDownloadToSave() const { return false; }
    /// Writes a folder that transformers loads, or throws InputError with the reason why it cannot.
    virtual SavedModel save(const ModelContents& contents, const SaveOptions& options,
                            const Progress& progress) const = 0;
};

}  // namespace layerlane
