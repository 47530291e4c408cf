#include "core/report/view/plot_tables.h"

#include <cmath>

#include "core/base/csv.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

std::string figure(double value) {
    return value == std::trunc(value) && std::abs(value) < 1e18 ? concat(static_cast<int64_t>(value))
                                                                : dumpJson(toNanoseconds(value));
}

}  // namespace

std::string barsAsCsv(const Outline& outline, const std::vector<ModuleId>& bars,
                      const std::vector<LayerSeries>& series, const std::vector<Overlay>& overlays,
                      const std::string& unit) {
    std::vector<Overlay> columns;
    columns.reserve(series.size() + overlays.size());
    for (const LayerSeries& part : series) columns.push_back({part.name(), part.values});
    columns.insert(columns.end(), overlays.begin(), overlays.end());

    std::string text = "module";
    for (const Overlay& column : columns) text += "," + csvText(concat(column.name, " (", unit, ")"));
    for (size_t bar = 0; bar < bars.size(); ++bar) {
        text += "\r\n" + csvText(outline[bars[bar]].path);
        for (const Overlay& column : columns) text += "," + figure(column.values[bar]);
    }
    return text + "\r\n";
}

std::string spansAsCsv(const Outline& outline, const Trace& trace) {
    std::string text = "row,activity,layer,start (seconds),length (seconds)\r\n";
    for (const Span& span : trace.spans()) {
        text += concat(csvText(span.track().label()), ",", span.kindName(), ",",
                       span.layer < outline.size() ? csvText(outline[span.layer].path) : "", ",",
                       figure(span.start), ",", figure(span.seconds), "\r\n");
    }
    return text;
}

std::string memoryAsCsv(const Trace& trace) {
    std::string text = "lane,time (seconds),memory (bytes)\r\n";
    for (const auto& [lane, envelope] : trace.memory()) {
        for (const Envelope::Point& point : envelope.points())
            text += concat(csvText(lane.label()), ",", figure(point.time), ",", figure(point.value), "\r\n");
    }
    return text;
}

}  // namespace layerlane
