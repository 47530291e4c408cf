#include "core/plan/model/model_summary.h"

#include "core/base/enum_names.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {

std::string ModelSummary::describeObstacle() const {
    if (torchExportCommand.empty()) return whyItCannotRun;
    return concat(whyItCannotRun,
                  " To run it, install these in a Python environment, and export its graph:\n",
                  "pip install ", torchExportPackages, "\n", torchExportCommand);
}

std::string ModelSummary::describeDormantParts() const {
    std::vector<std::string> paths;
    int64_t bytes = 0;
    for (const ModuleId id : outline.dormantParts()) {
        paths.push_back(outline[id].path);
        bytes += outline[id].bytes;
    }
    if (paths.empty()) return "";
    return concat("Not needed for text, so never loaded: ", join(paths, ", "), " (", formatBytes(bytes),
                  ").");
}

std::string ModelSummary::describe() const {
    const OutlineModule& root = outline[rootModule];
    const char* depth = outline.naming() == Naming::RunTime    ? " (built in), "
                        : outline.naming() == Naming::Exported ? " (exported graph), "
                                                               : " (from its tensors' names), ";
    return concat(root.className, depth, formatCount(root.parameters), " parameters, ",
                  formatBytes(root.bytes), " in ", quantisation.empty() ? "" : quantisation + " and ", dtype,
                  randomWeights ? ", random weights" : "",
                  adapter.exists() ? ", with the adapter " + adapter.location : "");
}

Json ModelSummary::toJson() const {
    Json json = {{"model_type", modelType},
                 {"dtype", dtype},
                 {"vocabulary", vocabulary},
                 {"position_limit", positionLimit},
                 {"random_weights", randomWeights},
                 {"why_it_cannot_run", whyItCannotRun},
                 {"format", format},
                 {"quantisation", quantisation},
                 {"unknowns", unknowns},
                 {"task", nameOf(task)},
                 {"why_it_cannot_fuse", whyItCannotFuse},
                 {"inputs", inputs},
                 {"export_command", torchExportCommand},
                 {"commit", origin.commit},
                 {"weights_file", origin.file},
                 {"export_packages", torchExportPackages},
                 {"draft_blocks", draftBlocks}};
    if (Json adapted = adapter.toJson(); !adapted.is_null()) json["adapter"] = std::move(adapted);
    json["modules"] = outline.toJson();
    return json;
}

ModelSummary ModelSummary::fromJson(const JsonView& view) {
    const auto texts = [&](const char* key) {
        std::vector<std::string> all;
        for (const JsonView& text : view[key].elements()) all.push_back(text.text());
        return all;
    };
    return {view["model_type"].text(),
            view["dtype"].text(),
            view["vocabulary"].integer(),
            view["position_limit"].integer(),
            view["random_weights"].flag(),
            view["why_it_cannot_run"].text(),
            Outline::fromJson(view["modules"]),
            view["format"].textOr(""),
            view["quantisation"].textOr(""),
            texts("unknowns"),
            readTask(view["task"]),
            view["why_it_cannot_fuse"].textOr(""),
            texts("inputs"),
            view["export_command"].textOr(""),
            AdapterSummary::fromJson(view["adapter"]),
            {view["commit"].textOr(""), view["weights_file"].textOr("")},
            view["export_packages"].textOr(""),
            view["draft_blocks"].integerOr(0)};
}

}  // namespace layerlane
