// Public header.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "core/dispatch/dispatcher.h"

// Ready-made ways to dispatch. `runsOn` defaults to the first GPU, else the CPU.
namespace layerlane {

Dispatcher dispatch(Module& model, const Plan& plan, DispatchOptions options = {});

/// Keeps all weights in RAM, and streams each module's to `runsOn` for its call.
Dispatcher cpuOffload(Module& model, std::optional<Lane> runsOn = {}, DispatchOptions options = {});

/// Writes all weights into `folder`, and reads each module's back for its call.
Dispatcher diskOffload(Module& model, const std::filesystem::path& folder, std::optional<Lane> runsOn = {},
                       DispatchOptions options = {});

/// Loads a model that was built empty. `checkpoint` is a safetensors or PyTorch file, an index of shards, a
/// folder with one of those, or an offload folder.
Dispatcher loadAndDispatch(Module& model, const std::filesystem::path& checkpoint, const Plan& plan,
                           DispatchOptions options = {});

/// The plan that a device map in accelerate's JSON, or as a Python dict, means for this model.
Plan parseDeviceMap(Module& model, const std::string& json);

/// Keeps one model of a chain on the CPU until it is called. It then moves to its device, and stays until the
/// next model of the chain is called or offload() is. Copies of a handle share the one hook.
class PipelineOffload {
public:
    static constexpr const char* hookName = "pipeline_offload";

    explicit PipelineOffload(Module& model, std::optional<Lane> runsOn = {},
                             const PipelineOffload* previous = nullptr);

    /// Both do nothing once the hook is removed or the model is gone.
    void offload() const;
    void remove() const;

private:
    class Mover;
    std::weak_ptr<Mover> hook_;
};

}  // namespace layerlane
