#include "core/report/advice/advice.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/stored_summary.h"

namespace layerlane {
namespace {

/// A precision gets a row if it saves this share of the size.
constexpr double leastSaving = 0.03;

StoredSummary loadedPartsOf(const Layout& layout) {
    StoredSummary stored;
    for (const ModuleId layer : layout.outline().layers()) stored.add(StoredSummary(layout, layer));
    return stored;
}

AdviceRow rowFor(const Outline& outline, Precision precision) {
    AdviceRow row{.outline = outline, .precision = precision};
    const StoredSummary stored = loadedPartsOf(row.layout());
    row.label = stored.briefTypes();
    row.bytes = stored.bytes();
    return row;
}

}  // namespace

AdviceRow AdviceRow::ofFile(const ModelSummary& model, const std::string& address) {
    AdviceRow row = rowFor(model.outline, Precision::Model);
    row.label = address.substr(address.find_last_of(":/\\") + 1);
    row.address = address;
    return row;
}

std::vector<AdviceRow> precisionRowsOf(const Outline& outline) {
    std::vector<AdviceRow> rows{rowFor(outline, Precision::Model)};
    for (const Precision precision : {Precision::Q8_0, Precision::Q6_K, Precision::Q5_K, Precision::Q4_K}) {
        AdviceRow row = rowFor(outline, precision);
        if (static_cast<double>(row.bytes) < static_cast<double>(rows.back().bytes) * (1 - leastSaving))
            rows.push_back(std::move(row));
    }
    return rows;
}

std::vector<AdviceRow> fileRowsOf(const ModelSummary& own, std::vector<AdviceRow> files) {
    // One file may leave a head tied that another has a copy of, so sizes may differ a little.
    std::erase_if(files, [&](const AdviceRow& file) {
        const OutlineModule& root = file.outline[rootModule];
        const int64_t parameters = own.outline[rootModule].parameters;
        return root.className != own.outline[rootModule].className ||
               4 * std::abs(root.parameters - parameters) > parameters;
    });
    if (files.size() < 2) return {};
    std::ranges::sort(files, {}, [](const AdviceRow& file) { return std::pair(-file.bytes, file.label); });
    return files;
}

std::vector<int64_t> contextsToAdviseOn(const ModelSummary& model, int64_t planned) {
    constexpr int64_t thousand = 1024;
    if (model.task != Task::ContinueText) return {planned};
    const int64_t limit = std::min(model.positionLimit, RunShape::mostTokens);
    std::vector<int64_t> contexts;
    for (const int64_t thousands : {4, 8, 32, 128}) {
        if (thousands * thousand < limit) contexts.push_back(thousands * thousand);
    }
    if (contexts.size() < 2 && limit > thousand) contexts.insert(contexts.begin(), thousand);
    // A config that names no limit has one far beyond any use.
    if (limit <= thousand * thousand) contexts.push_back(limit);
    return contexts;
}

std::string formatContext(int64_t tokens) {
    return tokens % kibibyte == 0 ? concat(tokens / kibibyte, "k") : concat(tokens);
}

AdviceCell AdviceCell::of(const AdviceRow& row, const Machine& machine, Workload workload, int64_t context) {
    workload.context = context;
    if (!workload.routing.suits(row.outline)) workload.routing = {};
    const Situation planned(row.outline,
                            planForTalking(row.outline, machine, workload, row.layout().toPlan()), machine,
                            workload);
    AdviceCell cell{context, planned.plan, residenceOf(planned.layout, planned.fit)};
    if (!planned.fit.fits()) {
        cell.bottleneck = planned.fit.describeShortfall();
    } else if (planned.prediction.isKnown()) {
        cell.speed = Speed::of(planned.prediction);
        cell.bottleneck = planned.prediction.token.limit.describe();
    }
    return cell;
}

std::string AdviceCell::describeRate() const {
    if (speed) return speed->describeRate();
    return residence == Residence::DoesNotFit ? "does not fit" : "speed unknown";
}

std::string AdviceCell::describe() const {
    if (residence == Residence::DoesNotFit) return "It does not fit. " + bottleneck;
    if (!speed)
        return concat("Its weights fit (", describeResidence(residence), "). Its speed is not known.");
    return concat(speed->describe(), " (", describeResidence(residence), "), limited by ", bottleneck, ".");
}

Json AdviceCell::toJson() const {
    Json json = {{"context", context},
                 {"fits", residence != Residence::DoesNotFit},
                 {"memory", describeResidence(residence)}};
    if (speed)
        json.update({{"tokens_per_second", 1 / speed->secondsPerToken},
                     {"first_token_seconds", speed->promptSeconds},
                     {"prompt_tokens", speed->promptTokens}});
    if (!bottleneck.empty()) json["bottleneck"] = bottleneck;
    return json;
}

std::vector<std::vector<AdviceCell>> adviceGrid(const std::vector<AdviceRow>& rows, const Machine& machine,
                                                const Workload& workload,
                                                const std::vector<int64_t>& contexts) {
    std::vector<std::vector<AdviceCell>> grid(rows.size(), std::vector<AdviceCell>(contexts.size()));
    std::atomic<size_t> next = 0;
    const auto fill = [&] {
        for (size_t cell = next++; cell < rows.size() * contexts.size(); cell = next++) {
            const size_t row = cell / contexts.size();
            const size_t column = cell % contexts.size();
            grid[row][column] = AdviceCell::of(rows[row], machine, workload, contexts[column]);
        }
    };
    std::vector<std::future<void>> workers(std::max(std::thread::hardware_concurrency(), 1U));
    for (std::future<void>& worker : workers) worker = std::async(std::launch::async, fill);
    for (std::future<void>& worker : workers) worker.get();
    return grid;
}

}  // namespace layerlane
