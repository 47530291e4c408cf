#pragma once

#include <vector>

#include "core/report/profile/call_record.h"
#include "core/report/profile/trace.h"

// What comes by the hundred for each token travels as rows of cells, rather than as objects.
namespace layerlane::protocol {

Json toRows(const std::vector<ModuleSample>& samples);
Json toRows(const std::vector<Span>& spans);
Json toRows(const std::vector<MemoryPoint>& points);
Json toRows(const std::vector<CallShapes>& calls);

std::vector<ModuleSample> readSamples(const JsonView& rows);
std::vector<Span> readSpans(const JsonView& rows);
std::vector<MemoryPoint> readMemoryPoints(const JsonView& rows);
std::vector<CallShapes> readCallShapes(const JsonView& rows);

}  // namespace layerlane::protocol
