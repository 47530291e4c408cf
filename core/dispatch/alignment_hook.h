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
    c10::Device executionDevice = c10::kCPU;
    /// Fetch the weights for each call and drop them after it.
    bool offload = false;
    /// Send the output to the device of the first input tensor.
    bool returnOutput = false;
    /// Named from the hooked module. Where it has a weight, it wins over the module's own tensor. When
    /// offloading without one, the hook keeps a copy on the CPU.
    std::shared_ptr<WeightSource> source;
    bool offloadBuffers = false;
    bool coverSubmodules = false;
    /// Keywords and map keys whose tensors stay where they are, such as a KV cache.
    Value::KeySet skipKeys;
};

/// Brings a module's weights and inputs to one device. Detaching puts the weights back as they were. Each
/// hook serves one module.
class AlignmentHook : public Hook {
public:
    explicit AlignmentHook(AlignmentOptions options) : options_(std::move(options)) {}

    const AlignmentOptions& options() const { return options_; }
    void setReturnOutput(bool returnOutput) { options_.returnOutput = returnOutput; }

    struct Origin {
        std::shared_ptr<const WeightSource> source;
        std::string name;
    };
    /// Where it gets those of its weights that are not simply the module's own.
    std::map<const Weight*, Origin> origins() const;

    void attached(Module& module) override;
    void detached(Module& module) override;
    void willBeCalled(Module& module) override;
    void beforeForward(Module& module, Arguments& arguments) override;
    void afterForward(Module& module, Value& output) override;
    void forwardFailed(Module& module) noexcept override;
    /// Autograd would keep every borrowed weight alive.
    bool disablesGradients() const override { return options_.offload; }
    std::string describe() const override;

private:
    struct Covered {
        Weight* weight;
        std::string name;
        c10::Device original;
        bool offloaded;
    };

    void cover(Module& module);
    void bring(const Covered& covered, c10::Device device, bool fromSource) const;
    /// False unless the source has a stand-in for the tensor.
    bool bringMatrix(const Covered& covered) const;
    void endCall() noexcept;

    AlignmentOptions options_;
    /// The options' source, or the hook's own copies.
    std::shared_ptr<WeightSource> source_;
    std::vector<Covered> covered_;
    /// Where the input came from, for each call under way.
    std::vector<std::optional<c10::Device>> inputDevices_;
};

}  // namespace layerlane
