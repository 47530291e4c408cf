#include "core/plan/exports/export.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/plan/device_map.h"
#include "core/plan/fit.h"
#include "core/plan/stored_form.h"
#include "core/platform/file.h"

namespace layerlane {
namespace {

void noteShortfall(const std::string& subject, const Layout& layout, const ExportRequest& request,
                   std::vector<std::string>& notes) {
    const Fit fit(layout, request.machine, request.workload.plannedShape());
    if (!fit.fits()) notes.push_back(concat(subject, " does not fit. ", fit.describeShortfall()));
}

Json checkedDeviceMap(const ExportRequest& request, std::vector<std::string>& notes) {
    Json map = transformersDeviceMap(request.layout, notes);
    const Outline& outline = request.layout.outline();
    noteShortfall("As accelerate runs it, the map",
                  Layout(outline, planFromDeviceMap(JsonView(map, "The map"), outline)), request, notes);
    return map;
}

Export accelerateJson(const ExportRequest& request) {
    Export result;
    result.text = dumpJson(checkedDeviceMap(request, result.notes), 2) + "\n";
    return result;
}

Export pythonSnippet(const ExportRequest& request) {
    // JSON's strings, numbers and objects are Python's too.
    Export result;
    const std::string map = dumpJson(checkedDeviceMap(request, result.notes), 4);
    std::string location = request.model.location;
    if (request.model.kind == ModelReference::Kind::Path && isFile(pathFromUtf8(location)))
        location = utf8(pathFromUtf8(location).parent_path());
    if (request.model.kind == ModelReference::Kind::Demo)
        result.notes.emplace_back("The demo exists only in Layerlane, so name a real model in its place.");
    result.text = concat("import torch\nfrom transformers import AutoModelForCausalLM\n\ndevice_map = ", map,
                         "\n\nmodel = AutoModelForCausalLM.from_pretrained(\n    ", dumpJson(location),
                         ",\n    dtype=torch.", request.dtype,
                         ",\n    device_map=device_map,\n    offload_folder=\"offload\",\n)\n");
    return result;
}

std::string csvText(std::string text) {
    // A spreadsheet would take these for the start of a formula.
    const size_t first = text.find_first_not_of(' ');
    if (first != std::string::npos &&
        std::string_view("=+-@\t\r\n").find(text[first]) != std::string_view::npos)
        text.insert(0, "'");
    if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
    return quoted + "\"";
}

Export csvTable(const ExportRequest& request) {
    const Prediction prediction(request.layout, request.machine, request.workload.timedShape());
    const Outline& outline = request.layout.outline();
    Export result{
        "module,class,lane,runs_on,stored_as,bytes,predicted_prefill_seconds,predicted_seconds_per_"
        "token\r\n"};
    for (ModuleId id = 0; id < outline.size(); ++id) {
        const OutlineModule& module = outline[id];
        if (module.tensors.empty()) continue;
        const Placement& placement = request.layout[id];
        const StoredForm form(module, module.tensors.front(), placement);
        result.text += join({csvText(module.path), csvText(module.className), placement.lane.key(),
                             placement.runsOn.key(),
                             form.isReduced() ? std::string(nameOf(form.precision))
                                              : csvText(module.tensors.front().dtype),
                             concat(storedBytes(module, placement)),
                             dumpJson(toNanoseconds(prediction.prompt.modules[id].total())),
                             dumpJson(toNanoseconds(prediction.token.modules[id].total()))},
                            ",") +
                       "\r\n";
    }
    return result;
}

}  // namespace

std::optional<ExportFormat> parseExportFormat(std::string_view name) {
    const auto index = std::ranges::find(exportFormatNames, name) - exportFormatNames.begin();
    return index < std::ssize(exportFormatNames) ? std::optional(static_cast<ExportFormat>(index))
                                                 : std::nullopt;
}

Export exportPlan(ExportFormat format, const ExportRequest& request) {
    if (format == ExportFormat::Accelerate) return accelerateJson(request);
    if (format == ExportFormat::Python) return pythonSnippet(request);
    Export result = format == ExportFormat::LlamaCpp
                        ? llamaCppArguments(request.layout, request.workload.plannedShape())
                        : csvTable(request);
    noteShortfall("The plan", request.layout, request, result.notes);
    return result;
}

std::string listModules(const Outline& outline, const std::vector<ModuleId>& modules) {
    std::string text = describePath(outline[modules.front()].path);
    if (modules.size() > 1)
        text += concat(modules.size() > 2 ? ", " : " and ", describePath(outline[modules[1]].path));
    return modules.size() > 2 ? concat(text, " and ", modules.size() - 2, " more") : text;
}

}  // namespace layerlane
