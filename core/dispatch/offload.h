// Public header.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "core/dispatch/dispatcher.h"

// Shortcuts that make a Dispatcher and apply a plan; they throw what Dispatcher::apply() throws. `runsOn`
// defaults to the first GPU, or to the CPU if there is none.
namespace layerlane {

/// Places `model` as `plan` says. Keep the result if you want to change the plan later.
Dispatcher dispatch(Module& model, const Plan& plan, DispatchOptions options = {});

/// Keeps all weights in RAM, and streams each module's to `runsOn` for its call.
Dispatcher cpuOffload(Module& model, std::optional<Lane> runsOn = {}, DispatchOptions options = {});

/// Writes all weights into `folder`, and reads each module's back for its call.
Dispatcher diskOffload(Module& model, const std::filesystem::path& folder, std::optional<Lane> runsOn = {},
                       DispatchOptions options = {});

/// Places a model that was built empty, with its weights from `checkpoint`. That is a safetensors or PyTorch
/// file, an index of shards, a folder with one of those, or an offload folder.
Dispatcher loadAndDispatch(Module& model, const std::filesystem::path& checkpoint, const Plan& plan,
                           DispatchOptions options = {});

/// Converts accelerate's device map, as JSON or as a Python dict, to a plan for `model`. Throws InputError if
/// the text is malformed, names an unknown module, or leaves a weight without a place.
Plan parseDeviceMap(Module& model, const std::string& json);

/// Lets a chain of models, such as a diffusion pipeline's, take turns on one device. The model waits on the
/// CPU, and moves to the device whole when it is called. It stays there until the next model of the chain is
/// called, or until offload(). Copies of this object control the same hook.
class PipelineOffload {
public:
    static constexpr const char* hookName = "pipeline_offload";

    /// Attaches the hook, which moves `model` to the CPU. `previous` is the model before it in the chain,
    /// which is moved off the device whenever this one is called.
    explicit PipelineOffload(Module& model, std::optional<Lane> runsOn = {},
                             const PipelineOffload* previous = nullptr);

    /// Moves the model back to the CPU. Does nothing if the hook has been removed or the model destroyed.
    void offload() const;
    /// Moves the model back to the CPU and removes the hook. It too does nothing if those are gone.
    void remove() const;

private:
    class Mover;
    std::weak_ptr<Mover> hook_;
};

}  // namespace layerlane
