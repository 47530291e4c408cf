#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>
#include <vector>

#include "core/engine/batches/run_schedule.h"
#include "core/engine/check/check.h"
#include "core/engine/engine.h"
#include "core/plan/layout.h"
#include "core/report/profile/run_result.h"

namespace layerlane::check {

/// A seeded model and the run to give it.
struct Subject {
    std::string name;
    /// Null for the exported graph.
    Json config;
    std::string dtype = "bfloat16";
    int64_t promptTokens = 40;
    int64_t newTokens = 6;
    /// Whether there are two sequences, of which one is padded.
    bool isPadded = false;
    Precision precision = Precision::Model;
    int64_t chunkTokens = RunShape::usualChunk;
    CachePlacement cache;
    Packing packing = Packing::OnCpu;
    /// Whether what runs on the CPU goes to GPU 0 for the prompt.
    bool sendsPrompts = false;
    Speedups speedups = Speedups::unasked();
};

/// An engine with a subject open on it, which runs just as it would for a user.
class Trial {
public:
    struct Run {
        RunResult result;
        RunProfile profile;
        /// The logits of each step, or a graph's output.
        std::vector<at::Tensor> outputs;
    };

    Trial(const Check& check, const Subject& subject) : Trial(check, subject, check.settings()) {}
    Trial(const Check& check, const Subject& subject, MachineSettings settings);

    OpenModel& model() const { return *model_; }
    RunSchedule& schedule() { return schedule_; }
    Machine machine() const { return engine_.machine().with(settings_); }
    Layout layout() const;

    /// Gives the model's layers these places in turn, in the subject's precision unless a place names
    /// another.
    void place(const std::vector<Placement>& places);
    void place(const Plan& plan);
    Run run(bool profiles = true);
    Verdict verify();

private:
    Progress progress_;
    MachineSettings settings_;
    Subject subject_;
    Engine engine_;
    OpenModel* model_ = nullptr;
    RunSchedule schedule_;
};

/// Whether two runs gave the same numbers, bit for bit.
bool haveSameOutputs(const Trial::Run& first, const Trial::Run& second);

}  // namespace layerlane::check
