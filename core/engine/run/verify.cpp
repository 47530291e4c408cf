#include "core/engine/run/verify.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "core/base/encoding_costs.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/dispatch/offload.h"
#include "core/engine/batches/tensor_spool.h"
#include "core/engine/decode/decoding.h"
#include "core/engine/hosts/hosts.h"
#include "core/engine/measure/scoped_hooks.h"
#include "core/engine/open/fused_fit.h"
#include "core/engine/run/run_model.h"
#include "core/plan/cost/fit.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// Whether the CPU rounds the inputs of some product to 8 bits.
bool roundsAnyInput(const Layout& layout) {
    for (ModuleId id = 0; id < layout.outline().size(); ++id) {
        const OutlineModule& module = layout.outline()[id];
        if (module.tensors.empty() || !layout[id].runsOn.isCpu()) continue;
        const StoredForm form(module, module.tensors.front(), layout[id]);
        if (roundsInputs(form.encoding) && !form.isGathered && !hasRowsOfInputs(module, form)) return true;
    }
    return false;
}

/// Another kind of processor, or another number of threads, may add numbers up in another order.
bool usesOtherProcessors(const Layout& layout, const Machine& machine) {
    const MachineLane* own = machine.find(Lane::cpu());
    return std::ranges::any_of(stagesOf(layout), [&](const HostStage& stage) {
        const MachineLane* cpu = machine.find(Lane::cpu().on(stage.host));
        return cpu == nullptr || own == nullptr || cpu->hardware != own->hardware;
    });
}

/// The coarsest rounding in the plan that the reference does not share.
double toleranceFor(const Layout& layout, at::ScalarType dtype, bool sumsOtherwise, bool roundsItsInputs) {
    // In the order of Precision's values.
    constexpr std::array byPrecision{0.0, 5e-2, 1e-2, 0.4, 0.2, 0.2, 0.4, 0.6, 0.8};
    double tolerance = 0;
    if (layout.usesGpus() || sumsOtherwise)
        tolerance = dtype == at::kFloat ? 1e-4 : dtype == at::kHalf ? 1e-2 : 5e-2;
    if (hasInt8Cache(layout)) tolerance = std::max(tolerance, 0.1);
    if (roundsItsInputs) tolerance = std::max(tolerance, 0.15);
    for (const Precision precision : precisionsInUse(layout))
        tolerance = std::max(tolerance, byPrecision.at(static_cast<size_t>(precision)));
    return tolerance;
}

/// Compares the next-token distributions of one step.
void addCost(AccuracyCost& cost, const TensorSpool& spool, const TensorSpool::Entry& actual,
             const at::Tensor& reference) {
    for (int64_t sequence = 0; sequence < reference.size(0); ++sequence) {
        const at::Tensor ours =
            spool.read(actual[sequence][actual.shape[1] - 1]).to(at::kDouble).log_softmax(0);
        const at::Tensor theirs = reference[sequence][-1].to(at::kDouble).log_softmax(0);
        cost.add(ours.argmax().equal(theirs.argmax()), (theirs.exp() * (theirs - ours)).sum().item<double>());
    }
}

/// The largest difference, as a share of the reference's largest element. It is found a piece at a time.
double relativeDifference(const TensorSpool& spool, const TensorSpool::Entry& actual,
                          const at::Tensor& reference) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (reference.sizes() != at::IntArrayRef(actual.shape)) return infinity;
    const auto asReal = [](const at::Tensor& piece) {
        return piece.is_complex() ? at::view_as_real(piece) : piece;
    };
    double difference = 0;
    double largest = 0;
    forEachPiece(reference, [&](const at::Tensor& piece, int64_t first) {
        const at::Tensor ours = asReal(spool.read(actual, first, piece.numel()));
        const at::Tensor theirs = asReal(piece);
        const at::Tensor wide = theirs.to(at::kFloat);
        largest = std::max(largest, wide.nan_to_num(0, 0, 0).abs_().max().item<double>());
        if (ours.equal(theirs)) return;
        // The same NaN or infinity in both is no difference.
        const at::Tensor same = ours.eq(theirs) | (ours.isnan() & theirs.isnan());
        const auto most = (ours.to(at::kFloat) - wide).masked_fill_(same, 0).abs_().max().item<double>();
        difference = std::isnan(most) ? infinity : std::max(difference, most);
    });
    return difference > 0 ? difference / largest : 0;
}

using OutputListener = std::function<void(ModuleId, const at::Tensor&)>;

/// Shows a listener each tensor that a module gives.
class OutputTap final : public Hook {
public:
    OutputTap(const OutputListener& listener, ModuleId id) : listener_(listener), id_(id) {}

    void afterForward(Module& /*module*/, Value& output) override {
        output.forEachTensor([&](const at::Tensor& tensor) { listener_(id_, tensor); });
    }

private:
    const OutputListener& listener_;
    ModuleId id_;
};

const Plan& referencePlan() {
    static const Plan plan{{"", Placement::disk()}};
    return plan;
}

/// Whether the CPU's budget holds the reference beside the plan's weights. Throws if it cannot even hold it
/// alone.
bool hasRoomForBoth(const OpenModel& model, const Plan& plan, const Machine& machine, const RunShape& shape) {
    RunShape plain = shape;
    plain.speedups = Speedups::none();
    const LaneUse reference =
        Fit(Layout(model.outline(), referencePlan()), machine, plain, Holding::Never).lanes().at(Lane::cpu());
    const LaneUse placed = fitOf(model, plan, machine, shape).lanes().at(Lane::cpu());
    const int64_t needed = reference.total();
    if (needed > reference.budget) {
        throw InputError(concat("The reference run needs ", formatBytes(needed),
                                " on the CPU, whose budget is ", formatBytes(reference.budget),
                                ". Shorten the input, or raise the budget."));
    }
    return needed + placed.total() - placed.cache <= reference.budget;
}

/// Whether there is another step, which may be the first of a recording's next window.
bool goesOn(Decoding& decoding) {
    return !decoding.isFinished() || decoding.nextWindow();
}

/// Of one batch.
class Comparison {
public:
    Comparison(OpenModel& model, const Plan& plan, const RunInputs& inputs, bool takesTurns,
               const Progress& progress)
        : model_(model),
          plan_(plan),
          inputs_(inputs),
          takesTurns_(takesTurns),
          progress_(progress),
          reference_(model.buildTwin()),
          cancelModel_(model.module(), progress),
          cancelReference_(*reference_, progress),
          referenceDispatcher_(dispatch(*reference_, referencePlan(),
                                        {.checkpoint = model.weights(),
                                         .offloadBuffers = true,
                                         .bufferedReads = true,
                                         .exactProducts = true})) {}

    /// Adds this batch to a verdict on the earlier ones.
    void addTo(Verdict& verdict) {
        const bool wasFinite = runPlan();
        const double tolerance = verdict.tolerance;
        for (Decoding reference = start(*reference_); verdict.difference <= tolerance && goesOn(reference);) {
            compareNextStep(reference, logits_.at(stepsCompared_), verdict);
            followPlan(reference, stepsCompared_++);
        }
        verdict.steps += static_cast<int64_t>(stepsCompared_);
        ++verdict.batches;
        if (verdict.difference > 0) verdict.kind = Verdict::Kind::WithinTolerance;
        if (verdict.difference <= tolerance) {
            // A graph may mean to give infinity.
            if (wasFinite || model_.summary().task == Task::RunGraph) return;
            throw Error("A plain CPU run gives the same NaN or infinity, so there is nothing to verify.");
        }

        // First the layer, then the module in it: all modules' outputs would take much room.
        verdict.kind = Verdict::Kind::Different;
        if (skipsPadding() || model_.sessionPlan().hosts != nullptr) return;
        const auto layer = findFirstDifference(model_.outline().withoutDraft().layers(), verdict);
        if (layer && model_.fusion() == nullptr)
            findFirstDifference(model_.outline().subtree(*layer), verdict);
    }

private:
    /// False if any logit was NaN or infinite.
    bool runPlan() {
        bool hasWarned = false;
        for (Decoding placed = start(model_.module()); goesOn(placed);) {
            const at::Tensor logits = blankPadding(placed.step());
            hasWarned = hasWarned || warnIfNotFinite(logits);
            logits_.push_back(spool_.add(logits));
            for (size_t index = 1; index < placed.outputs().size(); ++index)
                otherOutputs_.push_back(spool_.add(placed.outputs()[index].second));
            placed.accept(logits);
        }
        return !hasWarned;
    }

    void compareNextStep(Decoding& reference, const TensorSpool::Entry& actual, Verdict& verdict) const {
        const at::Tensor expected = blankPadding(reference.step());
        verdict.difference = std::max(verdict.difference, relativeDifference(spool_, actual, expected));
        for (size_t index = 0; index < otherOutputs_.size(); ++index) {
            const at::Tensor& output = reference.outputs().at(index + 1).second;
            verdict.difference =
                std::max(verdict.difference, relativeDifference(spool_, otherOutputs_[index], output));
        }
        if (verdict.cost) addCost(*verdict.cost, spool_, actual, expected);
    }

    /// Goes on with the tokens that the plan chose at that step.
    void followPlan(Decoding& decoding, size_t step) const {
        decoding.accept(inputs_.newTokens > 0 ? spool_.read(logits_[step]) : at::Tensor());
    }

    /// Its layers' outputs then have other shapes than the reference's.
    bool skipsPadding() const {
        return model_.fusion() != nullptr && !generates(model_.summary().task) && inputs_.padding.defined();
    }

    at::Tensor blankPadding(at::Tensor logits) const {
        if (skipsPadding() && answersEachPosition(model_.summary().task))
            logits.masked_fill_(inputs_.padding.logical_not().unsqueeze(2), 0);
        return logits;
    }

    Decoding start(Model& side, bool inReferenceOrder = false) const {
        Dispatcher& dispatcher = model_.dispatcher();
        dispatcher.settle();
        referenceDispatcher_.settle();
        if (&side != reference_.get()) {
            if (!dispatcher.plan()) model_.place(plan_, progress_, model_.sessionPlan().route);
        } else if (takesTurns_) {
            dispatcher.withdraw();
        }
        if (&side == reference_.get()) return {side, inputs_, model_.stopTokens()};
        if (inReferenceOrder) return {side, inputs_, model_.stopTokens(), &chunkByChunk_};
        return {model_, inputs_, model_.stopTokens()};
    }

    /// Replays the steps that were compared, and shows `listener` what the watched modules give in the last.
    void replay(Model& side, const std::vector<ModuleId>& watched, const OutputListener& listener) const {
        Decoding decoding = start(side, true);
        for (size_t step = 0; step + 1 < stepsCompared_; ++step) {
            decoding.step();
            followPlan(decoding, step);
            if (decoding.isFinished()) decoding.nextWindow();
        }
        const std::vector<Module*> modules = &side == reference_.get() ? side.subtree() : model_.modules();
        ScopedHooks taps("verify");
        for (const ModuleId id : watched) {
            taps.add(*modules[id], std::make_shared<OutputTap>(listener, id));
        }
        decoding.step();
    }

    /// Notes the first of `watched` to differ in the last step that was compared.
    std::optional<ModuleId> findFirstDifference(const std::vector<ModuleId>& watched,
                                                Verdict& verdict) const {
        TensorSpool spool;
        std::vector<TensorSpool::Entry> actual;
        replay(model_.module(), watched,
               [&](ModuleId /*id*/, const at::Tensor& output) { actual.push_back(spool.add(output)); });
        std::optional<ModuleId> first;
        size_t next = 0;
        replay(*reference_, watched, [&](ModuleId id, const at::Tensor& expected) {
            if (first || next == actual.size()) return;
            const double difference = relativeDifference(spool, actual[next++], expected);
            if (difference <= verdict.tolerance) return;
            first = id;
            verdict.firstModule = model_.outline()[id].path;
            verdict.moduleDifference = difference;
        });
        return first;
    }

    OpenModel& model_;
    const Plan& plan_;
    const RunInputs& inputs_;
    bool takesTurns_;
    const Progress& progress_;
    std::unique_ptr<Model> reference_;
    Cancellation cancelModel_;
    Cancellation cancelReference_;
    mutable Dispatcher referenceDispatcher_;
    /// What the plan gave, which may be more than any budget holds: each step's logits, and an exported
    /// graph's outputs after the first.
    TensorSpool spool_;
    std::vector<TensorSpool::Entry> logits_;
    std::vector<TensorSpool::Entry> otherOutputs_;
    size_t stepsCompared_ = 0;
    /// The plan's caches without its route, so that its modules give their outputs in the reference's order.
    SessionPlan chunkByChunk_{model_.sessionPlan().caches};
};

}  // namespace

Verdict verifyPlan(OpenModel& model, const RunSchedule& schedule, const Machine& machine,
                   const Progress& progress) {
    const Plan plan = planInForce(model);
    const Layout layout(model.outline(), plan);
    const bool takesTurns = !hasRoomForBoth(model, plan, machine, schedule.largestShape());
    const c10::InferenceMode inference;
    const SettleOnExit settle(model.dispatcher());
    const bool rounds = !model.dispatcher().hasExactProducts() && roundsAnyInput(layout);
    Verdict verdict{
        .tolerance = toleranceFor(layout, model.module().dtype(),
                                  model.fusion() != nullptr || usesOtherProcessors(layout, machine), rounds)};
    if ((rounds || hasInt8Cache(layout) || !precisionsInUse(layout).empty()) &&
        model.summary().task != Task::RunGraph)
        verdict.cost.emplace();
    Hosts::leadRun(model.sessionPlan().hosts, progress, [&](const Progress& watched) {
        for (const RunInputs& batch : schedule.batches) {
            Comparison(model, plan, batch, takesTurns, watched).addTo(verdict);
            if (verdict.kind == Verdict::Kind::Different) break;
        }
    });
    return verdict;
}

Verdict verifyPlan(OpenModel& model, const RunInputs& inputs, const Machine& machine,
                   const Progress& progress) {
    return verifyPlan(model, RunSchedule{.batches = {inputs}}, machine, progress);
}

}  // namespace layerlane
