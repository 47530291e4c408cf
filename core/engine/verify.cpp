#include "core/engine/verify.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/dispatch/offload.h"
#include "core/engine/decoding.h"
#include "core/engine/run_model.h"
#include "core/engine/scoped_hooks.h"

namespace layerlane {
namespace {

double toleranceFor(const Layout& layout, at::ScalarType dtype) {
    if (!layout.usesGpus()) return 0;
    if (dtype == at::kFloat) return 1e-4;
    return dtype == at::kHalf ? 1e-2 : 5e-2;
}

double relativeDifference(const at::Tensor& actual, const at::Tensor& reference) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (actual.sizes() != reference.sizes()) return infinity;
    // The same NaN or infinity in both is no difference.
    const at::Tensor same = actual.eq(reference) | (actual.isnan() & reference.isnan());
    if (same.all().item<bool>()) return 0;
    const at::Tensor wide = reference.to(at::kFloat);
    const double difference =
        (actual.to(at::kFloat) - wide).masked_fill_(same, 0).abs_().max().item<double>() /
        wide.nan_to_num(0, 0, 0).abs_().max().item<double>();
    return std::isnan(difference) ? infinity : difference;
}

/// Keeps CPU copies of some modules' outputs, in the order in which the modules finish.
class OutputRecorder {
public:
    OutputRecorder(Module& model, const std::vector<ModuleId>& watched) {
        const std::vector<Module*> modules = model.subtree();
        for (const ModuleId id : watched) hooks_.add(*modules[id], std::make_shared<Tap>(outputs, id));
    }

    std::vector<std::pair<ModuleId, at::Tensor>> outputs;

private:
    class Tap final : public Hook {
    public:
        Tap(std::vector<std::pair<ModuleId, at::Tensor>>& outputs, ModuleId id)
            : outputs_(outputs), id_(id) {}

        void afterForward(Module& /*module*/, Value& output) override {
            output.forEachTensor(
                [&](const at::Tensor& tensor) { outputs_.emplace_back(id_, tensor.cpu().clone()); });
        }

    private:
        std::vector<std::pair<ModuleId, at::Tensor>>& outputs_;
        ModuleId id_;
    };

    ScopedHooks hooks_{"verify"};
};

class Comparison {
public:
    Comparison(OpenModel& model, const RunInputs& inputs, const Progress& progress)
        : model_(model),
          inputs_(inputs),
          reference_(model.buildTwin()),
          cancelModel_(model.module(), progress),
          cancelReference_(*reference_, progress) {
        dispatch(*reference_, {{"", Placement::disk()}}, {.checkpoint = model.weights(), .prefetch = false});
    }

    Verdict run(double tolerance) {
        Verdict verdict{.tolerance = tolerance};
        for (Pair pair = start(); !pair.reference.isFinished() && verdict.difference <= tolerance;
             ++verdict.steps) {
            verdict.difference = std::max(verdict.difference, pair.step());
        }
        if (verdict.difference > 0) verdict.kind = Verdict::Kind::WithinTolerance;
        if (verdict.difference <= tolerance) return verdict;

        // First the layer, then the module in it: all outputs at once might not fit in memory.
        verdict.kind = Verdict::Kind::Different;
        if (const auto layer = findFirstDifference(model_.outline().layers(), verdict)) {
            findFirstDifference(model_.outline().subtree(*layer), verdict);
        }
        return verdict;
    }

private:
    struct Pair {
        Decoding placed;
        Decoding reference;

        double step() {
            const at::Tensor actual = placed.step();
            const at::Tensor expected = reference.step();
            placed.accept(expected);
            reference.accept(expected);
            return relativeDifference(actual, expected);
        }
    };

    Pair start() const {
        return {{model_.module(), inputs_, model_.stopTokens()}, {*reference_, inputs_, model_.stopTokens()}};
    }

    /// Replays the run up to the verdict's last step, and notes the first of `watched` to differ in it.
    std::optional<ModuleId> findFirstDifference(const std::vector<ModuleId>& watched,
                                                Verdict& verdict) const {
        Pair pair = start();
        for (int64_t step = 1; step < verdict.steps; ++step) pair.step();
        OutputRecorder actual(model_.module(), watched);
        OutputRecorder expected(*reference_, watched);
        pair.step();
        for (size_t i = 0; i < std::min(actual.outputs.size(), expected.outputs.size()); ++i) {
            const auto& [id, output] = actual.outputs[i];
            const double difference = relativeDifference(output, expected.outputs[i].second);
            if (difference <= verdict.tolerance) continue;
            verdict.firstModule = model_.outline()[id].path;
            verdict.moduleDifference = difference;
            return id;
        }
        return std::nullopt;
    }

    OpenModel& model_;
    const RunInputs& inputs_;
    std::unique_ptr<CausalLm> reference_;
    Cancellation cancelModel_;
    Cancellation cancelReference_;
};

}  // namespace

Verdict verifyPlan(OpenModel& model, const RunInputs& inputs, const Progress& progress) {
    const double tolerance =
        toleranceFor(Layout(model.outline(), planInForce(model)), model.module().config().dtype);
    const c10::InferenceMode inference;
    const SettleOnExit settle(model.dispatcher());
    return Comparison(model, inputs, progress).run(tolerance);
}

}  // namespace layerlane
