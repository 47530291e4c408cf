#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/engine/batches/run_inputs.h"
#include "core/engine/hosts/hosts.h"
#include "core/engine/measure/scoped_hooks.h"
#include "core/report/profile/call_record.h"

// Hooks that look at what passes through each module.
namespace layerlane {

/// Notes the shapes of each call's arguments and output while it exists.
class ShapeRecorder final : private HostObserver {
public:
    /// `modules` go by id, and may be null. So may `hosts`.
    ShapeRecorder(const std::vector<Module*>& modules, Phase phase, Hosts* hosts = nullptr);

    const std::vector<CallShapes>& shapes() const { return shapes_; }

private:
    class Recording;

    void wish(Json& wishes) const override { wishes["shapes_of_prompt"] = phase_ == Phase::Prompt; }
    void heard(const HostStage& stage, const Hosts::Reply& reply) override;

    Phase phase_;
    std::vector<CallShapes> shapes_;
    /// Where each module of another computer is among those.
    std::map<ModuleId, size_t> placesOfHeard_;
    ScopedHooks hooks_{"shapes"};
};

/// Notes the first module to finish with NaN or infinity in its output while it exists.
class FiniteCheck final : private HostObserver {
public:
    /// `hosts` may be null.
    explicit FiniteCheck(Module& model, Hosts* hosts = nullptr);

    /// Its path.
    std::optional<std::string> takeFirst() { return std::move(first_); }

private:
    class Looking;

    void wish(Json& wishes) const override { wishes["non_finite"] = true; }
    void heard(const HostStage& stage, const Hosts::Reply& reply) override;

    std::optional<std::string> first_;
    ScopedHooks hooks_{"finite-check"};
};

/// Generates again up to `step`, and gives the path of the first module to finish with NaN or infinity in its
/// output there. Looking at every output is too slow to do in a run that is measured.
std::optional<std::string> firstNonFiniteModule(OpenModel& model, const RunInputs& inputs, int64_t step);

bool isFinite(const at::Tensor& tensor);

}  // namespace layerlane
