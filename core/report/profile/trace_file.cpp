#include "core/report/profile/trace_file.h"

#include <cmath>
#include <utility>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/project/job_files.h"

namespace layerlane {
namespace {

constexpr int64_t mostPendingTraceBytes = 64 * kibibyte;

Json eventWithDuration(const std::string& name, const std::string& category, int row, double start,
                       double seconds) {
    return {{"name", name}, {"cat", category},   {"ph", "X"},           {"pid", 1},
            {"tid", row},   {"ts", start * 1e6}, {"dur", seconds * 1e6}};
}

/// After the modules' row: each GPU and its copies, the CPU, and then the disk's queues.
int rankOfRow(const Span& span) {
    const int device =
        span.lane.isGpu() ? span.lane.gpuIndex() : Lane::mostGpus + (span.lane.isDisk() ? 1 : 0);
    return 1 + 2 * device + (span.track().isQueue ? 1 : 0) + span.queue;
}

/// More than any computer has.
constexpr int rowsOfHost = 1000;

}  // namespace

TraceFile::TraceFile(const std::filesystem::path& path, const Layout& layout)
    : file_(path),
      layout_(layout),
      pending_(concat(traceOpening, R"("displayTimeUnit":"ms","traceEvents":[)")) {}

void TraceFile::add(const TracePiece& piece, const std::vector<CallRecord>& calls) {
    for (const Span& span : piece.spans) addSpan(span);
    for (const MemoryPoint& point : piece.memory)
        addMemory(point.lane, point.time, static_cast<double>(point.bytes));
    for (const CallRecord& call : calls) addCall(call);
}

void TraceFile::add(const Trace& trace) {
    for (const Span& span : trace.spans()) addSpan(span);
    for (const auto& [lane, envelope] : trace.memory()) {
        for (const Envelope::Point& point : envelope.points()) addMemory(lane, point.time, point.value);
    }
}

void TraceFile::commit() {
    file_.write(pending_ + "]}\n");
    file_.commit();
}

void TraceFile::addSpan(const Span& span) {
    if (!std::isfinite(span.end())) return;
    const std::string track = span.track().label();
    const int row = rowNamed(span.queue > 0 ? concat(track, " ", span.queue + 1) : track, span.lane.host(),
                             rankOfRow(span));
    const bool namesLayer = span.kind == Span::Kind::Compute && span.layer < layout_.outline().size();
    addEvent(eventWithDuration(namesLayer ? layout_.outline().shortName(span.layer) : span.kindName(),
                               span.kindName(), row, span.start, span.seconds));
}

void TraceFile::addMemory(Lane lane, double time, double bytes) {
    if (!std::isfinite(time)) return;
    addEvent({{"name", lane.label() + " memory"},
              {"ph", "C"},
              {"pid", 1},
              {"ts", time * 1e6},
              {"args", {{"bytes", bytes}}}});
}

void TraceFile::addCall(const CallRecord& call) {
    // A crossing has its spans.
    if (call.times.network > 0) return;
    Json event = eventWithDuration(
        layout_.outline().shortName(call.module), call.step == 0 ? "prompt" : "generation",
        rowNamed(call.host.isHere() ? "Modules" : call.host.name() + " modules", call.host, 0), call.start,
        call.times.total());
    event["args"] = {{"path", layout_.outline()[call.module].path},
                     {"step", call.step},
                     {"lane", layout_.laneKeyOf(call.module)},
                     {"transfer_seconds", call.times.transfer},
                     {"disk_seconds", call.times.disk},
                     {"activation_bytes", call.memory.activations}};
    addEvent(event);
}

int TraceFile::rowNamed(const std::string& name, Host host, int rank) {
    const int place = hosts_.try_emplace(host, static_cast<int>(hosts_.size())).first->second;
    const auto [row, isNew] = rows_.try_emplace(name, place * rowsOfHost + rank + 1);
    if (isNew)
        addEvent({{"name", "thread_name"},
                  {"ph", "M"},
                  {"pid", 1},
                  {"tid", row->second},
                  {"args", {{"name", name}}}});
    return row->second;
}

void TraceFile::addEvent(const Json& event) {
    pending_ += std::exchange(hasEvents_, true) ? ",\n" : "\n";
    pending_ += dumpJson(event);
    if (std::ssize(pending_) < mostPendingTraceBytes) return;
    file_.write(pending_);
    pending_.clear();
}

}  // namespace layerlane
