#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/engine/batches/run_inputs.h"
#include "core/engine/measure/scoped_hooks.h"
#include "core/report/profile/call_record.h"

// Hooks that look at what passes through each module.
namespace layerlane {

/// Notes the shapes of each call's arguments and output while it exists.
class ShapeRecorder {
public:
    /// `modules` go by id, and may be null.
    ShapeRecorder(const std::vector<Module*>& modules, Phase phase);

    const std::vector<CallShapes>& shapes() const { return shapes_; }

private:
    class Recording;

    std::vector<CallShapes> shapes_;
    ScopedHooks hooks_{"shapes"};
};

/// Generates again up to `step`, and gives the path of the first module to finish with NaN or infinity in its
/// output there. Looking at every output is too slow to do in a run that is measured.
std::optional<std::string> firstNonFiniteModule(OpenModel& model, const RunInputs& inputs, int64_t step);

bool isFinite(const at::Tensor& tensor);

}  // namespace layerlane
