#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/base/platform/file.h"
#include "core/report/profile/trace.h"

namespace layerlane {

/// Writes the trace event format that Perfetto and Chrome open, as the events come, in constant memory.
class TraceFile {
public:
    /// The layout must outlive it. What is at `path` stays until commit().
    TraceFile(const std::filesystem::path& path, const Layout& layout);

    /// `calls` go into a row of their own, where they nest.
    void add(const TracePiece& piece, const std::vector<CallRecord>& calls = {});
    void add(const Trace& trace);
    void commit();

private:
    void addSpan(const Span& span);
    void addMemory(Lane lane, double time, double bytes);
    void addCall(const CallRecord& call);
    /// The number of the row with that name, which is announced when it is first asked for. Viewers sort the
    /// rows by `rank`.
    int rowNamed(const std::string& name, Host host, int rank);
    void addEvent(const Json& event);

    AtomicFile file_;
    const Layout& layout_;
    /// Text that has not been written yet.
    std::string pending_;
    bool hasEvents_ = false;
    std::map<std::string, int> rows_;
    /// The computers in the order of their rows.
    std::map<Host, int> hosts_{{Host(), 0}};
};

}  // namespace layerlane
