#include "core/report/protocol/tables.h"

#include <algorithm>
#include <cmath>

namespace layerlane::protocol {
namespace {

constexpr int mostQueues = 64;

/// Whole nanoseconds are several times quicker to write and to read than fractions.
Json timeCell(double seconds) {
    return std::abs(seconds) < 1e9 ? Json(std::llround(seconds * 1e9)) : Json();
}

double timeIn(const Json& cell) {
    return cell.is_null() ? std::nan("") : cell.get<double>() / 1e9;
}

Lane laneIn(const Json& cell) {
    return Lane::parse(cell.get_ref<const std::string&>()).value_or(Lane::cpu());
}

template <typename Item, typename Write>
Json writeTable(const std::vector<Item>& items, Write write) {
    Json table = Json::array();
    for (const Item& item : items) table.push_back(write(item));
    return table;
}

/// A JsonView for each cell would take most of the window's time in a fast run.
template <typename Read>
auto readTable(const JsonView& table, Read read) {
    std::vector<decltype(read(table.json()))> items;
    try {
        for (const Json& row : table.json()) items.push_back(read(row));
    } catch (const Json::exception&) {
        table.expect("a list of rows of figures");
    }
    return items;
}

}  // namespace

Json toTable(const std::vector<CallRecord>& records) {
    return writeTable(records, [](const CallRecord& s) {
        Json row = Json::array({s.module, s.step, timeCell(s.start), timeCell(s.times.compute),
                                timeCell(s.times.transfer), timeCell(s.times.disk), s.memory.weights,
                                s.memory.cache, s.memory.activations, s.round});
        if (s.times.network > 0) row.push_back(timeCell(s.times.network));
        return row;
    });
}

std::vector<CallRecord> readCallRecords(const JsonView& table) {
    return readTable(table, [](const Json& row) {
        return CallRecord{row.at(0),
                          row.at(1),
                          timeIn(row.at(2)),
                          {timeIn(row.at(3)), timeIn(row.at(4)), timeIn(row.at(5)),
                           row.size() > 10 ? timeIn(row.at(10)) : 0},
                          {row.at(6), row.at(7), row.at(8)},
                          row.at(9)};
    });
}

Json toTable(const std::vector<Span>& spans) {
    return writeTable(spans, [](const Span& span) {
        return Json::array({static_cast<int>(span.kind), span.lane.key(), span.queue, span.layer,
                            timeCell(span.start), timeCell(span.seconds)});
    });
}

std::vector<Span> readSpans(const JsonView& table) {
    return readTable(table, [](const Json& row) {
        return Span{
            static_cast<Span::Kind>(std::clamp<int>(row.at(0), 0, static_cast<int>(Span::Kind::Network))),
            laneIn(row.at(1)),
            std::clamp<int>(row.at(2), 0, mostQueues),
            row.at(3),
            timeIn(row.at(4)),
            timeIn(row.at(5))};
    });
}

Json toTable(const std::vector<MemoryPoint>& points) {
    return writeTable(points, [](const MemoryPoint& point) {
        return Json::array({point.lane.key(), timeCell(point.time), point.bytes});
    });
}

std::vector<MemoryPoint> readMemoryPoints(const JsonView& table) {
    return readTable(
        table, [](const Json& row) { return MemoryPoint{laneIn(row.at(0)), timeIn(row.at(1)), row.at(2)}; });
}

Json toTable(const std::vector<CallShapes>& calls) {
    return writeTable(calls, [](const CallShapes& call) {
        return Json::array({call.module, call.phase == Phase::Prompt, call.input, call.output});
    });
}

std::vector<CallShapes> readCallShapes(const JsonView& table) {
    return readTable(table, [](const Json& row) {
        return CallShapes{row.at(0), row.at(1).get<bool>() ? Phase::Prompt : Phase::Generation, row.at(2),
                          row.at(3)};
    });
}

}  // namespace layerlane::protocol
