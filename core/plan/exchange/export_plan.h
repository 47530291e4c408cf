#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/checkpoint/model_reference.h"
#include "core/checkpoint/weights_origin.h"
#include "core/plan/cost/prediction.h"
#include "core/plan/model/adapter_summary.h"

namespace layerlane {

enum class PlanFormat : uint8_t { Accelerate, Python, LlamaCpp, Csv, LlamaQuantize };

constexpr std::array<std::string_view, 5> planFormatNames{"accelerate", "python", "llama.cpp", "csv",
                                                          "llama-quantize"};
std::optional<PlanFormat> parsePlanFormat(std::string_view name);

struct ExportedPlan {
    std::string text;
    /// What the target cannot express, and what was done about it.
    std::vector<std::string> notes;
};

struct PlanExportRequest {
    const Layout& layout;
    const Machine& machine;
    Workload workload;
    ModelReference model;
    /// The one that the model computes in.
    std::string dtype;
    AdapterSummary adapter;
    WeightsOrigin origin;
    /// As in ModelSummary::format and ModelSummary::draftBlocks.
    std::string modelFormat;
    int64_t draftBlocks = 0;
};

ExportedPlan exportPlan(PlanFormat format, const PlanExportRequest& request);

// One for each target.
/// The nearest device map that transformers loads and runs.
Json transformersDeviceMap(const Layout& layout, std::vector<std::string>& notes);
ExportedPlan llamaCppArguments(const Layout& layout, const RunShape& shape, int64_t draftBlocks = 0);
/// They make a GGUF whose matrices have the layout's types, which must not be packed.
ExportedPlan llamaQuantizeArguments(const Layout& layout);

/// "'a'", "'a' and 'b'", "'a', 'b' and 3 more".
std::string listModules(const Outline& outline, const std::vector<ModuleId>& modules);

}  // namespace layerlane
