#pragma once

#include "core/engine/batches/run_inputs.h"
#include "core/engine/open/open_model.h"
#include "core/plan/layout.h"

namespace layerlane {

/// A card starts cuBLAS and loads each kernel on first use, which can take far longer than a prompt, and
/// would be measured as part of one. So unless this process has run the like already, this runs the prompt
/// and a token unmeasured. A prompt of seconds is not run twice, since the start hardly counts beside it. Use
/// it in inference mode.
void warmUpCards(OpenModel& model, const Layout& layout, const RunInputs& inputs, const Progress& progress);
/// Starts cuBLAS on the layout's cards, which is the larger part of that.
void startMatrixLibrary(const Layout& layout);

}  // namespace layerlane
