#include "core/plan/exchange/export_plan.h"

#include <algorithm>

#include "core/base/csv.h"
#include "core/base/dtype.h"
#include "core/base/enum_names.h"
#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/peft_export.h"
#include "core/plan/exchange/python_source.h"
#include "core/plan/exchange/transformers_names.h"
#include "core/plan/speedup_edits.h"
#include "core/plan/stored_form.h"
#include "core/plan/stored_summary.h"

namespace layerlane {
namespace {

void noteShortfall(const std::string& subject, const Outline& outline, const Fit& fit,
                   std::vector<std::string>& notes) {
    if (!outline.gaps().memory.empty()) notes.push_back(outline.gaps().memory);
    if (!fit.fits()) notes.push_back(concat(subject, " does not fit. ", fit.describeShortfall()));
}

Json checkedDeviceMap(const PlanExportRequest& request, std::vector<std::string>& notes) {
    Json map = transformersDeviceMap(withFactorsOnTheirLayers(request.layout, notes), notes);
    const Outline& outline = request.layout.outline();
    if (outline.naming() == Naming::Stored && renamingOf(outline) == Renaming::Known) {
        notes.emplace_back(
            "These are the names that transformers 5 gives the model's modules on loading it.");
    } else if (outline.naming() == Naming::Stored) {
        notes.emplace_back(
            "These are the names of the tensors on disk. Check them against the model's named_modules(), "
            "since transformers renames some on loading.");
    }
    if (std::ranges::any_of(request.layout.placements(),
                            [](const Placement& place) { return place.cache != CachePlacement(); }))
        notes.emplace_back(
            "A device map cannot place or narrow the KV cache, so it stays whole with its layers.");
    RunShape atOnce = request.workload.plannedShape();
    atOnce.chunkTokens = 0;
    atOnce.speedups = Speedups::none();
    const Layout mapped(outline, planFromDeviceMap(JsonView(map, "The map"), outline));
    noteShortfall("As accelerate runs it, the map", outline,
                  Fit(withoutSpeedups(mapped, outline), request.machine, atOnce), notes);
    return map;
}

/// accelerate offloads what is on the disk, and what is on the CPU if the map has a GPU to run it on.
bool offloadsWeights(const Json& map) {
    const auto names = [&](const char* lane) {
        return std::ranges::any_of(map, [&](const Json& place) { return place == lane; });
    };
    return names("disk") ||
           (names("cpu") && std::ranges::any_of(map, [](const Json& place) { return place.is_number(); }));
}

ExportedPlan accelerateJson(const PlanExportRequest& request) {
    ExportedPlan result;
    const Json map = checkedDeviceMap(request, result.notes);
    if (request.adapter.exists() && offloadsWeights(map))
        throw InputError(
            "transformers can lose an adapter's weights in the layers that this map offloads. Export Python, "
            "which applies the adapter first, or plan a copy that is saved with the adapter merged.");
    result.text = dumpJson(map, 2) + "\n";
    return result;
}

/// Empty where the class itself does as well. Only these load a Mistral that has layer_types as a Ministral,
/// and Mistral's own classes ignore that key.
std::string autoClassFor(const std::string& className) {
    if (className.ends_with("ForCausalLM") || className.ends_with("LMHeadModel"))
        return "AutoModelForCausalLM";
    if (className == "MistralModel") return "AutoModel";
    return className.starts_with("MistralFor") ? "AutoModel" + className.substr(className.find("For")) : "";
}

ExportedPlan pythonSnippet(const PlanExportRequest& request) {
    // JSON's strings, numbers and objects are Python's too.
    ExportedPlan result;
    const PythonSource source(baseToLoad(request.model, request.adapter), request.origin);
    const std::string map = dumpJson(checkedDeviceMap(request, result.notes), 4);
    const std::string& className = request.layout.outline()[rootModule].className;
    const std::string autoClass = autoClassFor(className);
    if (autoClass.empty() && request.layout.outline().naming() != Naming::RunTime)
        result.notes.push_back(
            concat("The snippet takes ", inQuotes(className), " to be a class of transformers."));
    const bool hasDType = DType::named(request.dtype).value_or(DType()).isComputeType();
    if (request.model.kind == ModelReference::Kind::Demo)
        result.notes.emplace_back("The demo exists only in Layerlane, so name a real model in its place.");
    const PythonPlacing placing(request.adapter, result.notes);
    result.text =
        concat(placing.imports, "import torch\n",
               autoClass.empty() ? "import transformers" : "from transformers import " + autoClass, "\n",
               source.preparation, "\ndevice_map = ", map, "\n\nmodel = ",
               autoClass.empty() ? concat("getattr(transformers, ", dumpJson(className), ")") : autoClass,
               ".from_pretrained(\n    ", source.arguments,
               ",\n    dtype=", hasDType ? "torch." + request.dtype : "\"auto\"", ",\n", placing.keywords,
               ")\n", placing.afterwards);
    return result;
}

ExportedPlan csvTable(const PlanExportRequest& request) {
    const Prediction prediction(request.layout, request.machine, request.workload.timedShape());
    const Outline& outline = request.layout.outline();
    ExportedPlan result{
        "module,class,lane,runs_on,stored_as,bytes,predicted_prefill_seconds,predicted_seconds_per_"
        "token\r\n"};
    for (ModuleId id = 0; id < outline.size(); ++id) {
        const OutlineModule& module = outline[id];
        if (module.tensors.empty()) continue;
        const Placement& placement = request.layout[id];
        const OutlineTensor& first = module.tensors.front();
        const StoredForm form(module, first, placement);
        const auto seconds = [&](const PredictedPass& pass) {
            return prediction.isKnown() ? dumpJson(toNanoseconds(pass.modules[id].total())) : "";
        };
        result.text += join({csvText(module.path), csvText(module.className), csvText(placement.lane.key()),
                             module.isDormant ? "" : csvText(placement.runsOn.key()),
                             csvText(form.encoding ? typeName(form.encoding, first.dtype) : first.dtype),
                             concat(storedBytes(module, placement)), seconds(prediction.prompt),
                             seconds(prediction.token)},
                            ",") +
                       "\r\n";
    }
    if (!prediction.isKnown()) result.notes.push_back(prediction.whyUnknown);
    noteShortfall("The plan", outline, Fit(request.layout, request.machine, request.workload.plannedShape()),
                  result.notes);
    return result;
}

ExportedPlan checkedLlamaCppArguments(const PlanExportRequest& request) {
    const RunShape shape = request.workload.plannedShape();
    ExportedPlan result = llamaCppArguments(request.layout, shape, request.draftBlocks);
    if (request.adapter.exists())
        result.notes.emplace_back(
            "These arguments do not load the adapter. Convert it to GGUF and add --lora, or convert a merged "
            "copy of the model.");
    noteShortfall("As llama.cpp runs it, the plan", request.layout.outline(),
                  Fit(request.layout, request.machine, shape, FitFor::LlamaCpp), result.notes);
    return result;
}

}  // namespace

std::optional<PlanFormat> parsePlanFormat(std::string_view name) {
    return enumNamed<PlanFormat>(planFormatNames, name);
}

ExportedPlan exportPlan(PlanFormat format, const PlanExportRequest& request) {
    if ((format == PlanFormat::Accelerate || format == PlanFormat::Python) && request.modelFormat == "gguf")
        throw InputError(
            "transformers does not keep a GGUF's weights as the file has them, so this plan's sizes would "
            "not "
            "hold there. Export to llama.cpp, or plan the model that the file was made from.");
    if (format == PlanFormat::Csv) return csvTable(request);
    const Outline outline = request.layout.outline().withoutDraft();
    const Layout layout = withoutSpeedups(request.layout, outline);
    if (format == PlanFormat::LlamaQuantize) return llamaQuantizeArguments(layout);
    if (layout.usesOtherHosts())
        throw InputError(
            "The plan uses several computers, which that tool cannot be told. Plan for this computer alone, "
            "or "
            "export a table.");
    const Machine computer = request.machine.of({});
    const PlanExportRequest plain{
        layout,          computer,       request.workload,    request.model,      request.dtype,
        request.adapter, request.origin, request.modelFormat, request.draftBlocks};
    if (format == PlanFormat::LlamaCpp) return checkedLlamaCppArguments(plain);
    return format == PlanFormat::Accelerate ? accelerateJson(plain) : pythonSnippet(plain);
}

std::string listModules(const Outline& outline, const std::vector<ModuleId>& modules) {
    std::string text = describePath(outline[modules.front()].path);
    if (modules.size() > 1)
        text += concat(modules.size() > 2 ? ", " : " and ", describePath(outline[modules[1]].path));
    return modules.size() > 2 ? concat(text, " and ", modules.size() - 2, " more") : text;
}

}  // namespace layerlane
