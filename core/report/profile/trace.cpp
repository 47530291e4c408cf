#include "core/report/profile/trace.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace layerlane {

std::string Span::Track::label() const {
    if (isQueue && lane.isCpu()) return lane.host().label() + " link";
    return isQueue ? lane.label() + (lane.isDisk() ? " reads" : " copies") : lane.label();
}

std::string Span::kindName() const {
    constexpr std::array names{"Compute", "Transfer", "Disk wait", "Copy", "Read", "Network"};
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

}  // namespace layerlane
