#include "core/engine/measure/host_profiler.h"

#include <algorithm>

#include "core/engine/hosts/orders.h"
#include "core/report/protocol/tables.h"

namespace layerlane {
namespace {

Routing::Counts sumOfCounts(Routing::Counts sum, const Routing::Counts& more) {
    for (size_t mixture = 0; mixture < std::min(sum.size(), more.size()); ++mixture)
        std::ranges::transform(sum[mixture], more[mixture], sum[mixture].begin(), std::plus());
    return sum;
}

}  // namespace

HostProfiler::HostProfiler(Hosts* hosts, Profiler& own, const Outline& outline, ProfileListeners listeners)
    : HostObserver(hosts), own_(own), outline_(outline), listeners_(std::move(listeners)) {
    if (hosts == nullptr) return;
    hosts->tellAll({{"order", order::measure},
                    {"records", static_cast<bool>(listeners_.records)},
                    {"trace", static_cast<bool>(listeners_.trace)}});
}

void HostProfiler::beginStep(int64_t round, int64_t step) {
    round_ = round;
    step_ = step;
    diskBytes_ = 0;
    networkSeconds_ = 0;
}

void HostProfiler::wish(Json& wishes) const {
    wishes["round"] = round_;
    wishes["step"] = step_;
}

void HostProfiler::heard(const HostStage& stage, const Hosts::Reply& reply) {
    const JsonView view = reply.message.view();
    const double sent = own_.secondsIntoRun(reply.sent);
    const double arrived = own_.secondsIntoRun(reply.arrived);
    const double arrivedThere = view["arrived"].number();
    const double crossing = std::max(arrived - sent - (view["left"].number() - arrivedThere), 1e-9);
    diskBytes_ += view["disk_bytes"].integer();
    networkSeconds_ += crossing;
    if (!listeners_.records) return;

    ClockOffset& offset = offsets_[stage.host];
    if (crossing < offset.roundTrip) offset = {sent + crossing / 2 - arrivedThere, crossing};
    std::vector<CallRecord> records = protocol::readCallRecords(view["records"]);
    std::erase_if(records, [&](const CallRecord& record) { return record.module >= outline_.size(); });
    for (CallRecord& record : records) {
        record.start += offset.seconds;
        record.host = stage.host;
    }
    const ModuleId firstBlock = outline_[outline_.blockList()].children.at(stage.firstBlock);
    for (ModuleId id = firstBlock;; id = outline_[id].parent) {
        if (outline_[id].role != ModuleRole::List)
            records.push_back({id, step_, sent, {.network = crossing}, {}, round_});
        if (id == rootModule) break;
    }
    listeners_.records(records);
    if (!listeners_.trace) return;

    TracePiece piece{protocol::readSpans(view["spans"]), protocol::readMemoryPoints(view["memory"])};
    for (Span& span : piece.spans) {
        span.lane = span.lane.on(stage.host);
        span.start += offset.seconds;
    }
    for (MemoryPoint& point : piece.memory)
        point = {point.lane.on(stage.host), point.time + offset.seconds, point.bytes};
    // The way there, and the way back, which may overlap with the next chunk's way there.
    const Lane link = Lane::cpu().on(stage.host);
    piece.spans.push_back({Span::Kind::Network, link, 0, firstBlock, sent, crossing / 2});
    piece.spans.push_back({Span::Kind::Network, link, 1, firstBlock, arrived - crossing / 2, crossing / 2});
    listeners_.trace(piece);
}

HostProfiler::Tally HostProfiler::addedTo(Tally own) const {
    if (hosts() == nullptr) return own;
    std::vector<int64_t> tickets;
    for (const Host host : hosts()->inUse())
        tickets.push_back(hosts()->post(host, {{{"order", order::tally}}}));
    for (const int64_t ticket : tickets) {
        const Hosts::Reply reply = hosts()->await(ticket);
        const Routing theirs = Routing::fromJson(reply.message.view());
        own.routing = Routing(sumOfCounts(own.routing.counts(), theirs.counts()),
                              sumOfCounts(own.routing.misses(), theirs.misses()));
        for (const auto& [lane, bytes] : readBytesByLane(reply.message.view()["peak_bytes"]))
            own.peakBytes[lane.on(reply.host)] = bytes;
    }
    return own;
}

}  // namespace layerlane
