#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/cost/residence.h"
#include "core/plan/model/model_summary.h"
#include "core/report/view/situation.h"

// What a machine makes of a model, at each precision and context.
namespace layerlane {

/// One form of a model: its own, one that Layerlane would store it in, or another of its files.
struct AdviceRow {
    /// "bf16", "Q4_K", or a file's name.
    std::string label;
    Outline outline;
    Precision precision = Precision::Model;
    int64_t bytes = 0;
    /// What to open for it; empty if it is a form of the model that was asked about.
    std::string address;

    /// The file of `model` as it is.
    static AdviceRow ofFile(const ModelSummary& model, const std::string& address);
    /// All on the CPU, in the row's precision.
    Layout layout() const { return {outline, {{"", {.precision = precision, .packing = Packing::Nowhere}}}}; }
};

/// The model's own precision, and then each that makes it clearly smaller than the one before.
std::vector<AdviceRow> precisionRowsOf(const Outline& outline);
/// The rows for a GGUF: those of `files` that are the same model as `own`, with the largest first.
/// Empty if that leaves no choice.
std::vector<AdviceRow> fileRowsOf(const ModelSummary& own, std::vector<AdviceRow> files);

/// The usual contexts that the model takes, and its longest. If it does not continue text, only `planned`.
std::vector<int64_t> contextsToAdviseOn(const ModelSummary& model, int64_t planned);
/// "32k", or "1000" if it is no multiple of 1,024.
std::string formatContext(int64_t tokens);

struct AdviceCell {
    /// Plans the row anew, for a conversation that fills that context.
    static AdviceCell of(const AdviceRow& row, const Machine& machine, Workload workload, int64_t context);

    int64_t context = 0;
    Plan plan;
    Residence residence = Residence::DoesNotFit;
    /// Nothing if it does not fit, or its speed cannot be predicted.
    std::optional<Speed> speed;
    /// What limits a token, or what there is too little of. It may be empty.
    std::string bottleneck;

    /// Like `speed`'s, or else what is known: "does not fit".
    std::string describeRate() const;
    /// All that it says, in a sentence or two.
    std::string describe() const;
    Json toJson() const;
};

/// The cells of each row, worked out on all processors.
std::vector<std::vector<AdviceCell>> adviceGrid(const std::vector<AdviceRow>& rows, const Machine& machine,
                                                const Workload& workload,
                                                const std::vector<int64_t>& contexts);

}  // namespace layerlane
