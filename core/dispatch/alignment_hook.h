// Public header.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/dispatch/sources/weight_source.h"
#include "core/nn/module.h"

namespace layerlane {

struct AlignmentOptions {
    /// Where the module computes. Its inputs and weights are moved there.
    c10::Device executionDevice = c10::kCPU;
    /// If true, the weights are fetched for each call and dropped after it. If false, they move to the
    /// execution device once, when the hook is attached.
    bool offload = false;
    /// If true, the output is moved to the device that the first input tensor came from.
    bool returnOutput = false;
    /// Where to get the weights, by names relative to the hooked module. A weight that it has replaces the
    /// module's own tensor. If it is null and `offload` is set, the hook keeps its own copies on the CPU.
    std::shared_ptr<WeightSource> source;
    /// Whether `offload` applies to buffers as well as to parameters.
    bool offloadBuffers = false;
    /// Whether the hook also handles the weights of all the module's descendants.
    bool coverSubmodules = false;
    /// Keywords and map keys whose tensors are not moved, such as that of a KV cache.
    Value::KeySet skipKeys;
};

/// Makes a module run on one device, by moving its inputs and weights there. Removing the hook puts the
/// weights back where they were. Each module needs a hook of its own: attaching one twice throws Error.
/// Attaching throws InputError if an offloaded weight has no values and the source lacks it.
class AlignmentHook : public Hook {
public:
    explicit AlignmentHook(AlignmentOptions options) : options_(std::move(options)) {}

    const AlignmentOptions& options() const { return options_; }
    void setReturnOutput(bool returnOutput) { options_.returnOutput = returnOutput; }

    /// A source, and the name that a weight has in it.
    struct Origin {
        std::shared_ptr<const WeightSource> source;
        std::string name;
    };
    /// Where each weight that the hook's source holds can be read, so that it can be saved without being
    /// loaded.
    std::map<const Weight*, Origin> origins() const;

    void attached(Module& module) override;
    void detached(Module& module) override;
    void willBeCalled(Module& module) override;
    bool awaitsWeights() const override;
    void beforeForward(Module& module, Arguments& arguments) override;
    void afterForward(Module& module, Value& output) override;
    void forwardFailed(Module& module) noexcept override;
    bool mayBeSkipped(c10::Device gpu) const override {
        return !options_.offload && options_.executionDevice == gpu;
    }
    /// True when offloading, since autograd would keep every fetched weight alive.
    bool disablesGradients() const override { return options_.offload; }
    std::string describe() const override;

private:
    /// A weight that the hook handles, with its name in the source and the device that it had before.
    struct Covered {
        Weight* weight;
        std::string name;
        c10::Device original;
        bool offloaded;
    };

    void cover(Module& module);
    void bring(const Covered& covered, c10::Device device, bool fromSource) const;
    /// Gives the weight the source's StoredMatrix for it. Returns false if the source has none.
    bool bringMatrix(const Covered& covered) const;
    void endCall() noexcept;

    AlignmentOptions options_;
    /// The options' source, or the hook's own copies.
    std::shared_ptr<WeightSource> source_;
    std::vector<Covered> covered_;
    /// For each call in progress, the device of its first input tensor.
    std::vector<std::optional<c10::Device>> inputDevices_;
};

}  // namespace layerlane
