#pragma once

#include <string>
#include <vector>

#include "core/report/profile/layer_series.h"
#include "core/report/profile/trace.h"

// What the plots show, unthinned, as CSV in seconds and bytes.
namespace layerlane {

/// A value for each bar, drawn over the bars.
struct Overlay {
    std::string name;
    std::vector<double> values;
};

std::string barsAsCsv(const Outline& outline, const std::vector<ModuleId>& bars,
                      const std::vector<LayerSeries>& series, const std::vector<Overlay>& overlays,
                      const std::string& unit);
std::string spansAsCsv(const Outline& outline, const Trace& trace);
std::string memoryAsCsv(const Trace& trace);

}  // namespace layerlane
