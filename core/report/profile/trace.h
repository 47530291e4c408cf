#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/plan/layout.h"
#include "core/report/profile/call_record.h"
#include "core/report/profile/envelope.h"

namespace layerlane {

/// A stretch of time in which a device or a queue did one thing.
struct Span {
    /// A device computes or is held up; its copy queue copies; one of the disk's queues reads; activations
    /// cross the link to the computer whose CPU is the span's lane.
    enum class Kind : uint8_t { Compute, Transfer, DiskWait, Copy, Read, Network };

    /// A row of the timeline. They sort as they are shown.
    struct Track {
        Lane lane;
        bool isQueue = false;

        auto operator<=>(const Track&) const = default;
        std::string label() const;
    };

    Kind kind = Kind::Compute;
    Lane lane;
    /// Which of the reads under way at once it is.
    int queue = 0;
    /// The root for a read, which may be for a layer far ahead.
    ModuleId layer = rootModule;
    /// Seconds since the run began.
    double start = 0;
    double seconds = 0;

    double end() const { return start + seconds; }
    Track track() const { return {lane, kind >= Kind::Copy}; }
    /// "Compute", "Disk wait".
    std::string kindName() const;
};

/// The most that a lane held since its last point.
struct MemoryPoint {
    Lane lane;
    double time = 0;
    int64_t bytes = 0;
};

struct TracePiece {
    std::vector<Span> spans;
    std::vector<MemoryPoint> memory;
};

/// What happened when in a run, in bounded memory: the latest spans, and the outline of all memory points.
class Trace {
public:
    /// Some hundreds of tokens of a large model.
    static constexpr size_t defaultMostSpans = 40000;

    explicit Trace(size_t mostSpans = defaultMostSpans) : mostSpans_(mostSpans) {}

    void add(const TracePiece& piece);

    const std::deque<Span>& spans() const { return spans_; }
    const std::set<Span::Track>& tracks() const { return tracks_; }
    const std::map<Lane, Envelope>& memory() const { return memory_; }
    int readQueues() const { return readQueues_; }
    /// Spans from before this may have been dropped.
    double keptSince() const { return keptSince_; }
    double end() const { return end_; }

private:
    size_t mostSpans_;
    std::deque<Span> spans_;
    std::set<Span::Track> tracks_;
    std::map<Lane, Envelope> memory_;
    int readQueues_ = 1;
    double keptSince_ = 0;
    double end_ = 0;
};

}  // namespace layerlane
