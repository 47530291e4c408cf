#include "core/profile/trace.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/strings.h"

namespace layerlane {
namespace {

constexpr int modulesThread = 1;

Json threadName(int thread, const std::string& name) {
    return {{"name", "thread_name"}, {"ph", "M"}, {"pid", 1}, {"tid", thread}, {"args", {{"name", name}}}};
}

Json completeEvent(const std::string& name, const std::string& category, int thread, double start,
                   double seconds) {
    return {{"name", name},  {"cat", category},   {"ph", "X"},           {"pid", 1},
            {"tid", thread}, {"ts", start * 1e6}, {"dur", seconds * 1e6}};
}

Json callEvent(const ModuleSample& sample, const Layout& layout) {
    Json event =
        completeEvent(layout.outline().shortName(sample.module), sample.step == 0 ? "prompt" : "generation",
                      modulesThread, sample.start, sample.times.total());
    event["args"] = {{"path", layout.outline()[sample.module].path},
                     {"step", sample.step},
                     {"lane", layout.laneKeyOf(sample.module)},
                     {"transfer_seconds", sample.times.transfer},
                     {"disk_seconds", sample.times.disk},
                     {"activation_bytes", sample.memory.activations}};
    return event;
}

}  // namespace

std::string Span::Track::label() const {
    return isQueue ? lane.label() + (lane.isDisk() ? " reads" : " copies") : lane.label();
}

std::string Span::kindName() const {
    constexpr std::array names{"Compute", "Transfer", "Disk wait", "Copy", "Read"};
    return names.at(static_cast<size_t>(kind));
}

void Trace::add(const TracePiece& piece) {
    for (const Span& span : piece.spans) {
        if (!std::isfinite(span.end())) continue;
        if (spans_.size() == mostSpans_) {
            keptSince_ = std::max(keptSince_, spans_.front().end());
            spans_.pop_front();
        }
        spans_.push_back(span);
        tracks_.insert(span.track());
        readQueues_ = std::max(readQueues_, span.queue + 1);
        end_ = std::max(end_, span.end());
    }
    for (const MemoryPoint& point : piece.memory) {
        if (!std::isfinite(point.time)) continue;
        memory_[point.lane].add({point.time, static_cast<double>(point.bytes)});
        end_ = std::max(end_, point.time);
    }
}

Json Trace::toTraceEvents(const Layout& layout, const std::vector<ModuleSample>& samples) const {
    Json events = Json::array();
    std::map<std::pair<Span::Track, int>, int> threads;
    for (const Span::Track& track : tracks_) {
        const int queues = track.lane.isDisk() ? readQueues_ : 1;
        for (int queue = 0; queue < queues; ++queue) {
            const int thread = modulesThread + 1 + static_cast<int>(threads.size());
            threads[{track, queue}] = thread;
            events.push_back(
                threadName(thread, queues > 1 ? concat(track.label(), " ", queue + 1) : track.label()));
        }
    }
    for (const Span& span : spans_) {
        const bool namesLayer = span.kind == Span::Kind::Compute && span.layer < layout.outline().size();
        events.push_back(completeEvent(namesLayer ? layout.outline().shortName(span.layer) : span.kindName(),
                                       span.kindName(), threads[{span.track(), span.queue}], span.start,
                                       span.seconds));
    }
    for (const auto& [lane, envelope] : memory_) {
        for (const Envelope::Point& point : envelope.points()) {
            events.push_back({{"name", lane.label() + " memory"},
                              {"ph", "C"},
                              {"pid", 1},
                              {"ts", point.time * 1e6},
                              {"args", {{"bytes", point.value}}}});
        }
    }
    if (!samples.empty()) events.push_back(threadName(modulesThread, "Modules"));
    for (const ModuleSample& sample : samples) events.push_back(callEvent(sample, layout));
    return {{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}};
}

}  // namespace layerlane
