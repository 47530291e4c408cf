#pragma once

#include <string_view>

#include "core/plan/cost/fit.h"

namespace layerlane {

/// The slowest memory that a plan's products read from, from the best to the worst. A table of tokens does
/// not count, since only a row of it is read.
enum class Residence : uint8_t { Gpus, GpusAndRam, Ram, Disk, DoesNotFit };

Residence residenceOf(const Layout& layout, const Fit& fit);
/// "on the GPU", "GPU + RAM", "in RAM", "from disk" or "does not fit".
std::string_view describeResidence(Residence residence);

}  // namespace layerlane
