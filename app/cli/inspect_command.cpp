#include "app/cli/commands.h"
#include "app/cli/job.h"
#include "app/cli/terminal.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/folder/cached_models.h"
#include "core/engine/open/choose_opener.h"
#include "core/inputs/tokenizer_source.h"
#include "core/plan/stored_summary.h"

namespace layerlane::cli {
namespace {

/// A layout that changes no module's type.
Layout asPublished(const Outline& outline) {
    return {outline, {{"", Placement::cpu()}}};
}

Json inspectionJson(const ModelSummary& model) {
    const Layout layout = asPublished(model.outline);
    const StoredSummaries summaries;
    Json modules = Json::array();
    for (ModuleId id = 0; id < model.outline.size(); ++id) {
        const OutlineModule& module = model.outline[id];
        modules.push_back({{"path", module.path},
                           {"class", module.className},
                           {"types", summaries.of(layout, id).types()},
                           {"parameters", module.parameters},
                           {"bytes", module.bytes}});
        if (module.isDormant) modules.back()["dormant"] = true;
    }
    return {{"model_type", model.modelType},
            {"task", nameOf(model.task)},
            {"dtype", model.dtype},
            {"runnable", model.whyItCannotRun.empty()},
            {"why_it_cannot_run", model.whyItCannotRun},
            {"export_command", model.torchExportCommand},
            {"export_packages", model.torchExportCommand.empty() ? "" : model.torchExportPackages},
            {"inputs", model.inputs},
            {"format", model.format},
            {"quantisation", model.quantisation},
            {"adapter", model.adapter.location},
            {"unknowns", model.unknowns},
            {"random_weights", model.randomWeights},
            {"position_limit", model.positionLimit},
            {"parameters", model.outline[rootModule].parameters},
            {"bytes", model.outline[rootModule].bytes},
            {"tied", model.outline.tiedGroups()},
            {"modules", std::move(modules)}};
}

/// Blocks are alike, so only the first of each list is opened up.
void addModuleRows(const Layout& layout, ModuleId id, bool opened,
                   std::vector<std::vector<std::string>>& rows) {
    const OutlineModule& module = layout.outline()[id];
    if (!module.holdsTensors) return;
    if (id != rootModule) {
        rows.push_back({module.path, module.className, StoredSummary(layout, id).briefTypes(),
                        formatCount(module.parameters), formatBytes(module.bytes)});
    }
    if (!opened) return;
    for (const ModuleId child : module.children) {
        addModuleRows(layout, child, module.role != ModuleRole::List || child == id + 1, rows);
    }
}

}  // namespace

int inspectCommand(const Options& options) {
    const Job job(options);
    const ModelSummary& model = job.model().summary();
    if (options.json) {
        printJson(inspectionJson(model));
        return exitDone;
    }
    std::string text = model.describe() + "\n";
    for (const auto& group : model.outline.tiedGroups())
        text += concat("Tied, and counted once: ", join(group, " = "), "\n");
    if (!model.outline.dormantParts().empty()) text += model.describeDormantParts() + "\n";
    for (const std::string& input : model.inputs) text += concat("Takes ", input, "\n");
    if (!model.whyItCannotRun.empty()) text += model.describeObstacle() + "\n";
    for (const std::string& sentence : model.unknowns) text += sentence + "\n";
    std::vector<std::vector<std::string>> rows{{"module", "class", "type", "parameters", "size"}};
    addModuleRows(asPublished(model.outline), rootModule, true, rows);
    print(concat(printable(text), "\n", formatTable(rows, 3)));
    return exitDone;
}

int listCommand(const Options& options) {
    const std::filesystem::path cache = HubSettings::cacheFromEnvironment();
    Json list = Json::array();
    std::vector<std::vector<std::string>> rows{{"model", "type", "weights", "size"}};
    for (const CachedModel& model : listCachedModels(cache)) {
        list.push_back({{"model", model.address},
                        {"model_type", model.modelType},
                        {"has_weights", model.hasWeights},
                        {"bytes", model.bytes}});
        rows.push_back(
            {model.address, model.modelType, model.hasWeights ? "all" : "not all", formatBytes(model.bytes)});
    }
    if (options.json) {
        printJson({{"cache", utf8(cache)}, {"models", std::move(list)}});
    } else {
        print(list.empty() ? concat("There are no models in ", utf8(cache), ".\n") : formatTable(rows, 3));
    }
    return exitDone;
}

int tokenizeCommand(const Options& options) {
    const std::vector<int64_t> ids = [&] {
        const ProgressLine line;
        const AdaptedFiles adapted(modelNamedBy(options), line.progress());
        const auto source = findTokenizer(adapted);
        const Tokenizer tokenizer = source->load();
        const std::string prompt = options.prompt.value_or("");
        return options.chat.value_or(false) ? source->encodeAsChat(tokenizer, prompt)
                                            : tokenizer.encode(prompt);
    }();
    if (options.json) {
        printJson({{"token_ids", ids}});
    } else {
        print(joinIntegers(ids, ",") + "\n");
    }
    return exitDone;
}

}  // namespace layerlane::cli
