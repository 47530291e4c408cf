#pragma once

#include <vector>

#include "core/report/profile/call_record.h"
#include "core/report/profile/trace.h"

// What comes by the hundred for each token travels as rows of cells, rather than as objects.
namespace layerlane::protocol {

Json toTable(const std::vector<CallRecord>& records);
Json toTable(const std::vector<Span>& spans);
Json toTable(const std::vector<MemoryPoint>& points);
Json toTable(const std::vector<CallShapes>& calls);

std::vector<CallRecord> readCallRecords(const JsonView& table);
std::vector<Span> readSpans(const JsonView& table);
std::vector<MemoryPoint> readMemoryPoints(const JsonView& table);
std::vector<CallShapes> readCallShapes(const JsonView& table);

}  // namespace layerlane::protocol
