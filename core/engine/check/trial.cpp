#include "core/engine/check/trial.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/platform/system.h"
#include "core/base/platform/temporary_folder.h"
#include "core/engine/check/seeded_graph.h"
#include "core/engine/check/seeded_model.h"
#include "core/engine/run/run_model.h"
#include "core/engine/run/verify.h"

namespace layerlane::check {
namespace {

RunSchedule scheduleFor(OpenModel& model, const Subject& subject) {
    Workload workload;
    workload.maxNewTokens = subject.newTokens;
    workload.chunkTokens = subject.chunkTokens;
    workload.speedups = subject.speedups;
    workload.batch = subject.isPadded ? 2 : 1;
    if (!subject.config.is_null()) {
        for (int64_t index = 0; index < subject.promptTokens; ++index)
            workload.inputIds.push_back(3 + index * 7919 % 1000);
    }
    RunSchedule schedule = RunSchedule::fromWorkload(model, workload);
    RunInputs& inputs = schedule.batches.front();
    for (const at::Tensor& picks : inputs.graphTensors)
        picks.copy_((at::arange(picks.numel()) * 7) % graphInputLimit);
    if (subject.isPadded) {
        inputs.padding = at::ones(inputs.ids.sizes(), at::kBool);
        inputs.padding[1].slice(0, 0, subject.promptTokens / 3).fill_(false);
    }
    return schedule;
}

}  // namespace

Trial::Trial(const Check& check, const Subject& subject, MachineSettings settings)
    : progress_(check.progress()), settings_(std::move(settings)), subject_(subject) {
    // Among the caches, since the system's temporary folder may be in RAM. The files are deleted as soon as
    // they are open, so that not even a crash leaves them behind.
    createFolder(ownCacheFolder());
    const TemporaryFolder folder(ownCacheFolder());
    if (subject.config.is_null()) {
        writeSeededGraph(subject.promptTokens, subject.dtype, folder.path() / "model.pt2");
    } else {
        writeSeededModel(subject.config, subject.dtype, folder.path(), progress_);
    }
    model_ = &engine_.open({ModelReference::Kind::Path, utf8(folder.path())}, progress_);
    model_->requireWeights();
    schedule_ = scheduleFor(*model_, subject);
}

Layout Trial::layout() const {
    return {model_->outline(), planInForce(*model_)};
}

void Trial::place(const std::vector<Placement>& places) {
    const auto asSubjectWants = [&](Placement place) {
        if (place.precision == Precision::Model) place.precision = subject_.precision;
        place.cache = subject_.cache;
        place.packing = subject_.packing;
        place.hasStandIn = subject_.speedups.draft == DraftChoice::Self;
        return subject_.sendsPrompts ? place.withPromptsOn(Lane::gpu(0)) : place;
    };
    Plan plan{{"", asSubjectWants(places.front())}};
    size_t next = 0;
    for (const ModuleId layer : model_->outline().layers())
        plan.set(model_->outline()[layer].path, asSubjectWants(places[next++ % places.size()]));
    place(plan);
}

void Trial::place(const Plan& plan) {
    engine_.place(plan, settings_, schedule_.largestShape(), "The check's plan", progress_);
}

Trial::Run Trial::run(bool profiles) {
    Run run{.profile = RunProfile(model_->outline().size())};
    RunListeners listeners;
    listeners.logits = [&](const at::Tensor& step) { run.outputs.push_back(step); };
    listeners.outputs = [&](const NamedTensors& named) { run.outputs.push_back(named.front().second); };
    listeners.steps = [&](const std::string& stage, int64_t /*done*/, int64_t /*total*/) {
        progress_.report(stage, 0, 0);
    };
    if (profiles) {
        listeners.records = [&](const std::vector<CallRecord>& records) {
            for (const CallRecord& record : records) run.profile.add(record);
        };
        // The window always asks for the timeline too.
        listeners.trace = [](const TracePiece& /*piece*/) {};
    }
    run.result = runSchedule(*model_, schedule_, listeners, progress_);
    return run;
}

Verdict Trial::verify() {
    return verifyPlan(*model_, schedule_.batches.front(), machine(), progress_);
}

bool haveSameOutputs(const Trial::Run& first, const Trial::Run& second) {
    return !first.outputs.empty() && std::ranges::equal(first.outputs, second.outputs,
                                                        [](const at::Tensor& one, const at::Tensor& other) {
                                                            return one.equal(other);
                                                        });
}

}  // namespace layerlane::check
