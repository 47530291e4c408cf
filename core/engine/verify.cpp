#include "core/engine/verify.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/dispatch/offload.h"
#include "core/engine/decoding.h"
#include "core/engine/run_model.h"
#include "core/engine/scoped_hooks.h"
#include "core/plan/fit.h"
#include "core/plan/recorded/recorded_demands.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// The coarsest rounding in the plan that the reference does not share.
double toleranceFor(const Layout& layout, at::ScalarType dtype, bool isFused) {
    // In the order of Precision's values.
    constexpr std::array byPrecision{0.0, 5e-2, 1e-2, 0.4, 0.2};
    double tolerance = 0;
    if (layout.usesGpus() || isFused)
        tolerance = dtype == at::kFloat ? 1e-4 : dtype == at::kHalf ? 1e-2 : 5e-2;
    for (const Precision precision : precisionsInUse(layout))
        tolerance = std::max(tolerance, byPrecision.at(static_cast<size_t>(precision)));
    return tolerance;
}

/// Compares the next-token distributions of one step.
void addCost(AccuracyCost& cost, const at::Tensor& actual, const at::Tensor& reference) {
    for (int64_t sequence = 0; sequence < actual.size(0); ++sequence) {
        const at::Tensor ours = actual[sequence][-1].to(at::kDouble).log_softmax(0);
        const at::Tensor theirs = reference[sequence][-1].to(at::kDouble).log_softmax(0);
        cost.add(ours.argmax().equal(theirs.argmax()), (theirs.exp() * (theirs - ours)).sum().item<double>());
    }
}

double relativeDifference(const at::Tensor& actual, const at::Tensor& reference) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (actual.sizes() != reference.sizes()) return infinity;
    if (reference.is_complex())
        return relativeDifference(at::view_as_real(actual.resolve_conj()),
                                  at::view_as_real(reference.resolve_conj()));
    // The same NaN or infinity in both is no difference.
    const at::Tensor same = actual.eq(reference) | (actual.isnan() & reference.isnan());
    if (same.all().item<bool>()) return 0;
    const at::Tensor wide = reference.to(at::kFloat);
    const double difference =
        (actual.to(at::kFloat) - wide).masked_fill_(same, 0).abs_().max().item<double>() /
        wide.nan_to_num(0, 0, 0).abs_().max().item<double>();
    return std::isnan(difference) ? infinity : difference;
}

using Outputs = std::vector<std::pair<ModuleId, at::Tensor>>;

/// Keeps CPU copies of some modules' outputs, in the order in which the modules finish.
class OutputRecorder {
public:
    OutputRecorder(const std::vector<Module*>& modules, const std::vector<ModuleId>& watched) {
        for (const ModuleId id : watched) hooks_.add(*modules[id], std::make_shared<Tap>(outputs, id));
    }

    Outputs outputs;

private:
    class Tap final : public Hook {
    public:
        Tap(Outputs& outputs, ModuleId id) : outputs_(outputs), id_(id) {}

        void afterForward(Module& /*module*/, Value& output) override {
            output.forEachTensor(
                [&](const at::Tensor& tensor) { outputs_.emplace_back(id_, tensor.cpu().clone()); });
        }

    private:
        Outputs& outputs_;
        ModuleId id_;
    };

    ScopedHooks hooks_{"verify"};
};

const Plan& referencePlan() {
    static const Plan plan{{"", Placement::disk()}};
    return plan;
}

/// Whether the CPU's budget holds the reference beside the plan's weights. Throws if it cannot even hold it
/// alone.
bool hasRoomForBoth(const OpenModel& model, const Layout& layout, const Machine& machine,
                    const RunShape& shape) {
    const LaneUse reference =
        Fit(Layout(model.outline(), referencePlan()), machine, shape).lanes().at(Lane::cpu());
    const LaneUse placed = Fit(layout, machine, shape).lanes().at(Lane::cpu());
    const ModelTraits& traits = model.module().traits();
    const int64_t kept = answersEachPosition(traits.task) ? shape.promptTokens : shape.newTokens;
    const int64_t keptLogits = traits.task == Task::RunGraph
                                   ? model.outline()[rootModule].demands.recorded->calls.front().output.bytes(
                                         sizesOfPass(shape, true, 0))
                                   : model.module().bytes(traits.logits) * shape.batch * kept;
    const int64_t needed = reference.total() + keptLogits;
    if (needed > reference.budget) {
        throw InputError(concat("The reference run needs ", formatBytes(needed),
                                " on the CPU, whose budget is ", formatBytes(reference.budget),
                                ". Shorten the input, or raise the budget."));
    }
    return needed + placed.peak() - placed.cache <= reference.budget;
}

class Comparison {
public:
    Comparison(OpenModel& model, const RunInputs& inputs, bool takesTurns, const Progress& progress)
        : model_(model),
          plan_(planInForce(model)),
          inputs_(inputs),
          takesTurns_(takesTurns),
          progress_(progress),
          reference_(model.buildTwin()),
          cancelModel_(model.module(), progress),
          cancelReference_(*reference_, progress),
          referenceDispatcher_(
              dispatch(*reference_, referencePlan(),
                       {.checkpoint = model.weights(), .offloadBuffers = true, .bufferedReads = true})) {}

    Verdict run(double tolerance, bool measuresCost) {
        for (Decoding placed = start(model_.module()); !placed.isFinished(); placed.accept(logits_.back())) {
            logits_.push_back(blankPadding(placed.step()));
            outputs_ = placed.outputs();
        }
        for (const at::Tensor& step : logits_) {
            if (warnIfNotFinite(step)) break;
        }

        Verdict verdict{.tolerance = tolerance};
        if (measuresCost) verdict.cost.emplace();
        for (Decoding reference = start(*reference_);
             !reference.isFinished() && verdict.difference <= tolerance;) {
            const at::Tensor& actual = logits_[static_cast<size_t>(verdict.steps++)];
            const at::Tensor expected = blankPadding(reference.step());
            verdict.difference = std::max(verdict.difference, relativeDifference(actual, expected));
            for (size_t index = 1; index < outputs_.size(); ++index)
                verdict.difference =
                    std::max(verdict.difference,
                             relativeDifference(outputs_[index].second, reference.outputs()[index].second));
            if (verdict.cost) addCost(*verdict.cost, actual, expected);
            reference.accept(actual);
        }
        if (verdict.difference > 0) verdict.kind = Verdict::Kind::WithinTolerance;
        if (verdict.difference <= tolerance) return verdict;

        // First the layer, then the module in it: all outputs at once might not fit in memory.
        verdict.kind = Verdict::Kind::Different;
        if (skipsPadding()) return verdict;
        const auto layer = findFirstDifference(model_.outline().layers(), verdict);
        if (layer && model_.fusion() == nullptr)
            findFirstDifference(model_.outline().subtree(*layer), verdict);
        return verdict;
    }

private:
    /// Its layers' outputs then have other shapes than the reference's.
    bool skipsPadding() const {
        return model_.fusion() != nullptr && !generates(model_.summary().task) && inputs_.padding.defined();
    }

    at::Tensor blankPadding(at::Tensor logits) const {
        if (skipsPadding() && answersEachPosition(model_.summary().task))
            logits.masked_fill_(inputs_.padding.logical_not().unsqueeze(2), 0);
        return logits;
    }

    Decoding start(Model& side) const {
        Dispatcher& dispatcher = model_.dispatcher();
        dispatcher.settle();
        referenceDispatcher_.settle();
        if (&side != reference_.get()) {
            if (!dispatcher.plan()) model_.place(plan_, progress_);
        } else if (takesTurns_) {
            dispatcher.withdraw();
        }
        return {side, inputs_, model_.stopTokens()};
    }

    /// Replays `steps` steps, and gives the outputs of the watched modules in the last.
    Outputs replay(Model& side, int64_t steps, const std::vector<ModuleId>& watched) const {
        Decoding decoding = start(side);
        for (size_t step = 0; step + 1 < static_cast<size_t>(steps); ++step) {
            decoding.step();
            decoding.accept(logits_[step]);
        }
        OutputRecorder recorder(&side == reference_.get() ? side.subtree() : model_.modules(), watched);
        decoding.step();
        return std::move(recorder.outputs);
    }

    /// Notes the first of `watched` to differ in the verdict's last step.
    std::optional<ModuleId> findFirstDifference(const std::vector<ModuleId>& watched,
                                                Verdict& verdict) const {
        const Outputs actual = replay(model_.module(), verdict.steps, watched);
        const Outputs expected = replay(*reference_, verdict.steps, watched);
        for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
            const auto& [id, output] = actual[i];
            const double difference = relativeDifference(output, expected[i].second);
            if (difference <= verdict.tolerance) continue;
            verdict.firstModule = model_.outline()[id].path;
            verdict.moduleDifference = difference;
            return id;
        }
        return std::nullopt;
    }

    OpenModel& model_;
    Plan plan_;
    const RunInputs& inputs_;
    bool takesTurns_;
    const Progress& progress_;
    std::unique_ptr<Model> reference_;
    Cancellation cancelModel_;
    Cancellation cancelReference_;
    mutable Dispatcher referenceDispatcher_;
    /// The plan's, for each step.
    std::vector<at::Tensor> logits_;
    NamedTensors outputs_;
};

}  // namespace

Verdict verifyPlan(OpenModel& model, const RunInputs& inputs, const Machine& machine,
                   const Progress& progress) {
    const Layout layout(model.outline(), planInForce(model));
    const bool takesTurns = !hasRoomForBoth(model, layout, machine, inputs.shape());
    const c10::InferenceMode inference;
    const SettleOnExit settle(model.dispatcher());
    return Comparison(model, inputs, takesTurns, progress)
        .run(toleranceFor(layout, model.module().dtype(), model.fusion() != nullptr),
             !precisionsInUse(layout).empty() && model.summary().task != Task::RunGraph);
}

}  // namespace layerlane
