#pragma once

#include <memory>
#include <string>

#include "core/engine/open/model_source.h"
#include "core/models/model.h"

namespace layerlane {

/// The built-in architecture that a config names, with the model's adapter attached. It is first built from
/// the config alone, so that a model which cannot run costs no download, and again once the tensors are
/// known.
class Architecture {
public:
    /// Whose layout the checkpoint's matrices have.
    enum class Matrices : uint8_t { Transformers, Gguf };

    /// Throws InputError if the config is faulty, but not if it names something that is not built in.
    Architecture(ModelConfig config, const ModelSource& source, Matrices matrices = Matrices::Transformers);

    /// Whether the last attempt to build it succeeded, and if not, why.
    bool isBuilt() const { return module_ != nullptr; }
    const std::string& obstacle() const { return obstacle_; }
    /// The empty modules. It must be built.
    Model& module() const { return *module_; }
    const ModelOptions& options() const { return options_; }
    /// Whether the config names another class than the one that was built: another family's with the same
    /// head, or one whose head sentence-transformers drops. It must be built.
    bool standsInForAnotherClass() const;

    /// Builds it again with the types and the ties that a checkpoint's tensors have. It must be built.
    void rebuildFor(const TensorIndex& checkpoint);
    /// Builds it again for its sizes alone, which may be known for a quantised form that cannot run.
    void rebuildForSizes();
    /// Lets go of the checkpoint's tensors, and so of their files.
    void forgetTensors() { options_.stored.reset(); }

    /// Gives `contents` the modules and their summary. Set its weights first, if it has any.
    void moveInto(ModelContents& contents);
    /// Another empty copy of the modules, as they were last built.
    std::unique_ptr<Model> buildModules() const;

private:
    void tryToBuild();

    ModelConfig config_;
    /// The type that the user chose to compute in; empty if none.
    std::string chosenDType_;
    bool hasRandomWeights_;
    std::shared_ptr<const Adapter> adapter_;
    ModelOptions options_;
    std::unique_ptr<Model> module_;
    std::string obstacle_;
};

}  // namespace layerlane
