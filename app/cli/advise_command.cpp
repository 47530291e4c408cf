#include "app/cli/commands.h"
#include "app/cli/job.h"
#include "app/cli/terminal.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/engine/files/gguf_choices.h"
#include "core/report/advice/upgrades.h"

namespace layerlane::cli {
namespace {

/// A GGUF's fellow files, from their headers, or else the precisions.
std::vector<AdviceRow> adviceRowsOf(const OpenModel& model) {
    if (model.summary().format != "gguf") return precisionRowsOf(model.outline());
    const ProgressLine line;
    std::vector<AdviceRow> files;
    for (const std::string& choice : ggufChoicesOf(model.reference(), line.progress())) {
        try {
            const OpenModel file(ModelReference::parse(choice), line.progress(), Download::Nothing);
            files.push_back(AdviceRow::ofFile(file.summary(), choice));
        } catch (const InputError& error) {
            warn(concat(inQuotes(choice), " is left out. ", error.what()));
        }
    }
    files = fileRowsOf(model.summary(), std::move(files));
    return files.empty() ? precisionRowsOf(model.outline()) : files;
}

std::string adviceTable(const std::vector<AdviceRow>& rows,
                        const std::vector<std::vector<AdviceCell>>& grid) {
    std::vector<std::vector<std::string>> lines{
        {"form", "size", "context", "memory", "limited by", "speed", "first token"}};
    for (size_t row = 0; row < rows.size(); ++row) {
        for (const AdviceCell& cell : grid[row]) {
            const bool isFirst = &cell == &grid[row].front();
            lines.push_back({isFirst ? rows[row].label : "", isFirst ? formatBytes(rows[row].bytes) : "",
                             formatContext(cell.context), std::string(describeResidence(cell.residence))});
            if (cell.speed)
                lines.back().insert(lines.back().end(), {cell.bottleneck, cell.speed->describeRate(),
                                                         formatWait(cell.speed->promptSeconds)});
        }
    }
    return formatTable(lines, 5);
}

Json adviceJson(const std::vector<AdviceRow>& rows, const std::vector<std::vector<AdviceCell>>& grid) {
    Json list = Json::array();
    for (size_t row = 0; row < rows.size(); ++row) {
        Json& entry = list.emplace_back(Json{{"form", rows[row].label}, {"bytes", rows[row].bytes}});
        if (rows[row].address.empty()) {
            entry["store_as"] = nameOf(rows[row].precision);
        } else {
            entry["model"] = rows[row].address;
        }
        for (const AdviceCell& cell : grid[row]) entry["cells"].push_back(cell.toJson());
    }
    return list;
}

}  // namespace

int adviseCommand(const Options& options) {
    Options chosen = options;
    if (const std::string file = suggestedGgufOf(modelNamedBy(options)); !file.empty()) chosen.model = file;
    Job job(chosen);
    const Machine machine = job.machineToPlanFor();
    const Workload& workload = job.project().workload;
    const std::vector<AdviceRow> rows = adviceRowsOf(job.model());
    const auto grid =
        adviceGrid(rows, machine, workload,
                   options.context ? std::vector{*options.context}
                                   : contextsToAdviseOn(job.model().summary(), workload.context));
    // Of the model as it was named.
    const auto own =
        static_cast<size_t>(std::ranges::find(rows, job.model().reference().location, &AdviceRow::address) -
                            rows.begin()) %
        rows.size();
    const std::vector<Upgrade> upgrades = findUpgrades(rows[own], grid[own].front(), machine, workload);
    for (const std::string& sentence : job.model().summary().unknowns) warn(sentence);
    if (options.json) {
        Json help = Json::array();
        for (const Upgrade& upgrade : upgrades)
            help.push_back(
                {{"what", upgrade.what}, {"tokens_per_second", 1 / upgrade.speed.secondsPerToken}});
        printJson({{"rows", adviceJson(rows, grid)}, {"upgrades", std::move(help)}});
        return exitDone;
    }
    std::string text =
        adviceTable(rows, grid) + "\nPredicted. The first token follows a prompt that fills the context.\n";
    if (!upgrades.empty())
        text += concat("\nWhat would help ", rows[own].label, " most, at ",
                       formatContext(grid[own].front().context), ":\n");
    for (const Upgrade& upgrade : upgrades) text += concat("  ", upgrade.describe(), "\n");
    print(text);
    return exitDone;
}

}  // namespace layerlane::cli
