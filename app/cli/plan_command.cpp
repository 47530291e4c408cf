#include "app/cli/commands.h"
#include "app/cli/job.h"
#include "app/cli/terminal.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/cards.h"
#include "core/plan/cost/attention_memory.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/export_plan.h"
#include "core/report/view/speedup_notes.h"

namespace layerlane::cli {
namespace {

struct PlanReport : Job::Planned {
    PlanReport(Job::Planned planned, Workload planWorkload, const ModelSummary& model, FitFor program)
        : Planned(std::move(planned)),
          workload(std::move(planWorkload)),
          fit(layoutInMemory(), machine, workload.plannedShape(), program),
          prediction(layout, machine, workload.timedShape(),
                     fused && program == FitFor::Layerlane ? nullptr : &fit),
          longest(gaps().memory.empty()
                      ? longestContext(layoutInMemory(), machine, workload, model.positionLimit, program)
                      : 0),
          isSizedBySample(model.task == Task::RunGraph),
          isForLlamaCpp(fit.program() == FitFor::LlamaCpp) {}

    const Gaps& gaps() const { return layout.outline().gaps(); }

    Workload workload;
    Fit fit;
    Prediction prediction;
    int64_t longest;
    bool isSizedBySample;
    bool isForLlamaCpp;
};

Json planJson(const PlanReport& report) {
    std::map<Lane, int64_t> budgets;
    Json lanes = Json::object();
    for (const MachineLane& lane : report.machine.lanes) {
        const LaneUse& use = report.fit.lanes().at(lane.lane);
        Json& entry = lanes[lane.lane.key()] = {
            {"name", lane.name}, {"rates", lane.rates.sourceName()}, {"weight_bytes", use.weights}};
        if (lane.lane.isDisk()) continue;
        budgets[lane.lane] = use.budget;
        entry.update({{"cache_bytes", report.gaps().memory.empty() ? Json(use.cache) : Json()},
                      {"working_bytes", use.working},
                      {"drafting_bytes", use.drafting},
                      {"expert_cache_bytes", use.experts},
                      {"reserve_bytes", use.reserve},
                      {"context_bytes", lane.context},
                      {"needed_bytes", use.total()}});
    }
    Json predicted = report.prediction.toJson();
    predicted["peak_bytes"] = bytesByLaneToJson(report.fit.peaks());
    Json& modules = predicted["modules"] = Json::array();
    const Outline& outline = report.layout.outline();
    const StoredSummaries summaries;
    for (ModuleId id = 0; id < outline.size(); ++id) {
        if (!outline[id].holdsTensors) continue;
        const StoredSummary stored = summaries.of(report.layout, id);
        Json& module = modules.emplace_back(Json::object());
        module["path"] = outline[id].path;
        module["types"] = stored.types();
        module["bytes"] = stored.bytes();
        if (outline[id].isDormant) module["dormant"] = true;
        if (!report.prediction.isKnown()) continue;
        module["prefill_seconds"] = toNanoseconds(report.prediction.prompt.modules[id].total());
        module["seconds_per_token"] = toNanoseconds(report.prediction.token.modules[id].total());
    }
    Json json = {{"device_map", toDeviceMap(report.layout)},
                 {"placements", planToJson(report.plan)},
                 {"fits", report.fit.fits()},
                 {"longest_context", report.gaps().memory.empty() ? Json(report.longest) : Json()},
                 {"budget_bytes", bytesByLaneToJson(budgets)},
                 {"lanes", std::move(lanes)}};
    for (const auto& [host, link] : report.machine.links) json["links"][host.name()] = link.toJson();
    if (!report.gaps().memory.empty()) json["why_no_cache"] = report.gaps().memory;
    json["predicted"] = std::move(predicted);
    return json;
}

/// Only for caches that are not simply with their layers.
void addCacheRows(const PlanReport& report, std::vector<std::vector<std::string>>& rows) {
    const Outline& outline = report.layout.outline();
    std::map<std::pair<Lane, CachePrecision>, int64_t> caches;
    for (ModuleId id = 0; id < outline.size(); ++id) {
        const Placement& placement = report.layout[id];
        if (hasPlaceableCache(outline[id]) && placement.cache != CachePlacement())
            caches[{placement.cacheLane(), placement.cache.precision}] +=
                cacheBytes(outline[id], report.workload.plannedShape(), placement.cache.precision);
    }
    for (const auto& [place, bytes] : caches)
        rows.push_back({"KV cache", place.first.label(), place.first.label(),
                        std::string(nameOf(place.second)), formatBytes(bytes)});
}

std::string cardTable(const PlanReport& report) {
    std::vector<std::vector<std::string>> rows{
        {"modules", "lane", "runs on", "stored as", "size", concat("per ", report.prediction.unit())}};
    // A large mixture may have several cards for each of its layers.
    constexpr size_t mostUnfolded = 100;
    std::vector<Card> cards = cardsOf(report.layout);
    if (cards.size() > mostUnfolded) cards = foldCards(report.layout.outline(), cards);
    for (const Card& card : cards) {
        double seconds = 0;
        for (const ModuleId id : card.modules) seconds += report.prediction.token.modules[id].total();
        const Placement& placement = card.placement;
        rows.push_back({card.title + (placement.pinned ? " (pinned)" : ""), placement.lane.label(),
                        placement.describeDevice(), card.stored.briefTypes(),
                        formatBytes(card.stored.bytes()), formatSeconds(seconds)});
    }
    if (!report.prediction.isKnown()) {
        for (std::vector<std::string>& row : rows) row.pop_back();
    }
    const Outline& outline = report.layout.outline();
    for (const ModuleId id : outline.dormantParts()) {
        const StoredSummary stored(report.layout, id);
        rows.push_back(
            {outline.shortName(id), "not loaded", "", stored.briefTypes(), formatBytes(stored.bytes())});
    }
    addCacheRows(report, rows);
    return formatTable(rows, 4);
}

std::string laneTable(const PlanReport& report) {
    std::vector<std::vector<std::string>> rows{
        {"predicted", "", "weights", "cache", "working", "needed", "budget"}};
    for (const MachineLane& lane : report.machine.lanes) {
        const LaneUse& use = report.fit.lanes().at(lane.lane);
        auto& row = rows.emplace_back();
        row = {lane.lane.label(), lane.lane.isDisk() ? "" : lane.name, formatBytes(use.weights)};
        if (lane.lane.isDisk()) continue;
        for (const int64_t bytes :
             {use.cache, use.working + use.reserve + use.forSpeedups(), use.total(), use.budget})
            row.push_back(formatBytes(bytes));
        if (!report.gaps().memory.empty()) row[3] = "not known";
    }
    return formatTable(rows, 2);
}

/// Like links share a line.
std::string linksText(const PlanReport& report) {
    if (report.machine.links.empty()) return "";
    if (const std::string obstacle = whyOnOneHost(report.layout.outline()); !obstacle.empty())
        return concat("\nThe other computers are not used. ", obstacle, "\n");
    std::map<std::string, std::vector<std::string>> hostsByLink;
    for (const auto& [host, link] : report.machine.links) hostsByLink[link.describe()].push_back(host.name());
    std::string text = "\n";
    for (const auto& [link, hosts] : hostsByLink)
        text += concat("Link to ", join(hosts, ", "), ": ", link, ".\n");
    return text;
}

std::string verdictText(const PlanReport& report) {
    if (!report.gaps().memory.empty() && report.fit.fits())
        return "Its weights fit, but it is not known whether a run does.";
    const std::string workload =
        report.isSizedBySample
            ? " with its sample input."
            : concat(report.isForLlamaCpp ? " in llama.cpp" : "", " with a batch of ", report.workload.batch,
                     " and ", report.workload.context, " tokens of context.");
    const std::string longest =
        report.longest > 0 && !report.isSizedBySample
            ? concat(" The longest context that fits this plan is ", report.longest, " tokens.")
            : "";
    if (report.fit.fits()) return concat("Fits", workload, longest);
    if (!report.isBestPossible)
        return concat("Does not fit", workload, " ", report.fit.describeShortfall(), longest);
    std::vector<std::string> budgets;
    for (const Lane lane : report.fit.overBudget())
        budgets.push_back(
            concat(lane.key(), "=", (report.fit.lanes().at(lane).total() + mebibyte - 1) / mebibyte, "MiB"));
    return concat("Does not fit", workload, " No plan does, and this one comes nearest. ",
                  report.fit.describeShortfall(), " The least that would do is --max-memory ",
                  join(budgets, ","), ".", longest);
}

std::string predictionText(const PlanReport& report) {
    if (!report.prediction.isKnown()) return "Its speed cannot be predicted.\n";
    const bool isUnmeasured = report.machine.describedAs.empty() &&
                              report.machine.ratesOf(Lane::cpu()).source == Rates::Source::Typical;
    const std::string unsourced = report.prediction.describeUnsourced();
    return concat(
        "Predicted ", report.prediction.describeBasis(),
        report.isForLlamaCpp ? ", with the CPU and the prompt at the speed of Layerlane's kernels" : "", ": ",
        report.prediction.describe(), ".\n", unsourced, unsourced.empty() ? "" : "\n",
        isUnmeasured ? "'layerlane-cli calibrate' measures this machine's rates.\n" : "");
}

}  // namespace

int planCommand(const Options& options) {
    Job job(options);
    Job::Planned planned = job.plan();
    const PlanReport report(std::move(planned), job.project().workload, job.model().summary(),
                            options.strategy == "llama.cpp" ? FitFor::LlamaCpp : FitFor::Layerlane);
    job.saveProject(report.plan);
    for (const std::string& sentence : job.model().summary().unknowns) warn(sentence);
    if (options.json) {
        printJson(planJson(report));
        return exitDone;
    }
    print(concat(cardTable(report), "\n", laneTable(report), linksText(report), "\n", verdictText(report),
                 "\n", predictionText(report),
                 report.isForLlamaCpp
                     ? ""
                     : SpeedupNotes(report.layout, report.machine, report.fit, report.prediction, nullptr)
                           .describe()));
    return exitDone;
}

int torchExportCommand(const Options& options) {
    Job job(options);
    const Job::Planned planned = job.plan();
    const ExportedPlan result =
        exportPlan(parsePlanFormat(options.planFormat).value_or(PlanFormat::Accelerate),
                   {planned.layout, planned.machine, job.project().workload, job.project().model,
                    job.model().summary().dtype, job.model().summary().adapter, job.model().summary().origin,
                    job.model().summary().format, job.model().summary().draftBlocks});
    for (const std::string& note : result.notes) warn(note);
    // A device map is JSON already.
    if (options.json && options.planFormat != "accelerate") {
        printJson({{"text", result.text}, {"notes", result.notes}});
    } else {
        print(result.text);
    }
    return exitDone;
}

int calibrateCommand(const Options& options) {
    Engine engine(options.threads);
    if (!options.model.empty())
        engine.open(Project::fromArgument(options.model).model, ProgressLine().progress());
    engine.calibrate(Measure::Everything, {}, ProgressLine().progress());
    if (options.json) {
        printJson(engine.machine().toJson());
        return exitDone;
    }
    const auto perSecond = [](double rate, const char* unit) {
        return rate > 1 ? concat(formatNumber(rate / 1e9), " G", unit, "/s") : "";
    };
    std::vector<std::vector<std::string>> rows{
        {"lane", "rates", "reading", "copying", "fp32", "16-bit", "each call"}};
    for (const auto& lane : engine.machine().lanes) {
        const Rates& rates = lane.rates;
        rows.push_back({lane.lane.label(), rates.sourceName(), perSecond(rates.bytesPerSecond, "B"),
                        perSecond(rates.copyBytesPerSecond, "B"),
                        perSecond(rates.operationsPerSecond, "FLOP"),
                        perSecond(rates.halfOperationsPerSecond, "FLOP"),
                        lane.lane.isDisk() ? "" : formatSeconds(rates.callSeconds)});
    }
    print(formatTable(rows, 2));
    return exitDone;
}

}  // namespace layerlane::cli
