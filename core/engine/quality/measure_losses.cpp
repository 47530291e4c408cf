#include "core/engine/quality/measure_losses.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/device/devices.h"
#include "core/engine/measure/scoped_hooks.h"
#include "core/engine/quality/lossy_twin.h"
#include "core/engine/quality/sample_reader.h"
#include "core/engine/run/run_model.h"
#include "core/plan/planners/planner.h"

namespace layerlane {
namespace {

/// How much a rounding is exaggerated when one layer has it, and when one kind of matrix has.
constexpr double gainForLayer = 3;
constexpr double gainForKind = 2;
/// To compare the precisions of one matrix, a few of its rows are enough.
constexpr int64_t comparedRowStep = 8;
/// In the order of `lossyPrecisions`. They make each error about a third of the weights themselves.
constexpr std::array<double, lossyPrecisions.size()> gainsForComparing{8, 32, 64, 16, 8, 4};

/// Gives the output that a module is to have, from its input and its true output. Both are on the CPU.
using Alteration = std::function<Value(const Arguments& input, const Value& output)>;

/// A router gives its logits first, and then what it chose by them.
const at::Tensor& productIn(const Value& output) {
    return output.isTensor() ? output.tensor() : output.items().front().tensor();
}

class AlteringHook final : public Hook {
public:
    explicit AlteringHook(Alteration alter) : alter_(std::move(alter)) {}

    Value forward(Module& /*module*/, Arguments& arguments, const Forward& next) override {
        const auto toCpu = [](at::Tensor& tensor) { tensor = moveTensor(tensor, at::kCPU); };
        Arguments input = arguments;
        input.forEachTensor(toCpu);
        // The module is still called, so that streamed weights are used in the order that they are fetched.
        Value output = next(arguments);
        std::vector<c10::Device> devices;
        output.forEachTensor([&](const at::Tensor& tensor) { devices.push_back(tensor.device()); });
        output.forEachTensor(toCpu);
        Value altered = alter_(input, output);
        size_t position = 0;
        altered.forEachTensor(
            [&](at::Tensor& tensor) { tensor = moveTensor(tensor, devices.at(position++)); });
        return altered;
    }

private:
    Alteration alter_;
};

/// The sum, over the tokens, of the squared error as a share of the squared output.
double sumOfRelativeErrors(const at::Tensor& altered, const at::Tensor& output) {
    constexpr int64_t elementsAtOnce = 65536;
    const int64_t width = output.size(-1);
    const int64_t rows = std::max<int64_t>(elementsAtOnce / width, 1);
    const std::vector<at::Tensor> theirs = altered.reshape({-1, width}).split(rows);
    const std::vector<at::Tensor> ours = output.reshape({-1, width}).split(rows);
    double sum = 0;
    for (size_t piece = 0; piece < ours.size(); ++piece) {
        const at::Tensor truth = ours[piece].to(at::kFloat);
        const at::Tensor errors = (theirs[piece].to(at::kFloat) - truth).square_().sum(1);
        sum += (errors / truth.square().sum(1)).nan_to_num_(0, 0, 0).sum().item<double>();
    }
    return sum;
}

class LossMeter {
public:
    LossMeter(OpenModel& model, std::vector<MatrixGroup> matrices, SampleReader& reader,
              const Progress& progress)
        : outline_(model.outline()),
          modules_(model.modules()),
          matrices_(std::move(matrices)),
          twin_(model),
          reader_(reader),
          progress_(progress) {}

    Losses measure() {
        std::map<ModuleId, Groups> layers;
        std::map<std::string, Groups> kinds;
        Groups all(matrices_.size());
        std::iota(all.begin(), all.end(), 0);
        for (const size_t group : all) {
            layers[matrices_[group].layer].push_back(group);
            kinds[matrices_[group].kind].push_back(group);
        }
        passes_ = std::ssize(layers) + std::ssize(kinds) + 2;
        Losses losses = compareOutputs();
        std::vector<double> errors;
        for (const size_t group : all) errors.push_back(losses.groups[group].at(coarsestFor(group)));

        std::vector<double> ofLayer(all.size());
        std::vector<double> ofKind(all.size());
        for (const auto& [layer, groups] : layers) measureInto(ofLayer, groups, gainForLayer);
        for (const auto& [kind, groups] : kinds) measureInto(ofKind, groups, gainForKind);
        const std::vector<double> shares = shareOutLoss(matrices_, errors, ofLayer, ofKind, lossOf(all, 1));
        for (const size_t group : all) {
            for (double& divergence : losses.groups[group].divergences)
                divergence = errors[group] > 0 ? divergence * shares[group] / errors[group] : 0;
        }
        return losses;
    }

private:
    using Groups = std::vector<size_t>;

    Precision coarsestFor(size_t group) const {
        return matrices_[group].encodingAs(outline_, Precision::Q4_K) ? Precision::Q4_K : Precision::Int8;
    }

    void beginPass() { progress_.report("Measuring the loss", passesDone_++, passes_); }

    /// Reads the samples as they are, and notes how far each precision would move each matrix's outputs.
    Losses compareOutputs() {
        beginPass();
        Losses errors{reader_.tokens()};
        for (const MatrixGroup& group : matrices_)
            errors.groups.push_back({outline_[group.layer].path, group.kind});
        ScopedHooks hooks("losses");
        for (size_t group = 0; group < matrices_.size(); ++group) {
            for (const ModuleId id : matrices_[group].modules) {
                const auto compare = [&, group, id](const Arguments& input, const Value& output) {
                    addErrors(errors.groups[group], matrices_[group], id, input, output);
                    return output;
                };
                hooks.add(*modules_[id], std::make_shared<AlteringHook>(compare));
            }
        }
        reader_.readForReference();
        return errors;
    }

    void addErrors(Losses::Group& errors, const MatrixGroup& group, ModuleId id, const Arguments& input,
                   const Value& output) const {
        Encoding previous;
        double error = 0;
        for (size_t index = 0; index < lossyPrecisions.size(); ++index) {
            const Rounding rounding{lossyPrecisions.at(index), gainsForComparing.at(index), comparedRowStep};
            const Encoding encoding = group.encodingAs(outline_, rounding.precision);
            if (!encoding) continue;
            if (std::exchange(previous, encoding) != encoding)
                error = sumOfRelativeErrors(productIn(twin_.call(id, input, rounding)), productIn(output)) /
                        std::pow(rounding.gain, 2);
            errors.divergences.at(index) += error;
        }
    }

    /// The divergence with these groups at their coarsest. It grows with the square of the gain.
    double lossOf(const Groups& groups, double gain) {
        beginPass();
        const auto [known, isNew] = measured_.try_emplace(groups);
        if (!isNew) return known->second;
        known->second = divergenceWith(groups, gain) / (gain * gain);
        // An exaggerated error can overflow float16.
        if (!std::isfinite(known->second)) known->second = divergenceWith(groups, 1);
        if (!std::isfinite(known->second))
            throw Error("The model gives NaN or infinity on these samples, so its loss cannot be measured.");
        return known->second;
    }

    double divergenceWith(const Groups& groups, double gain) {
        ScopedHooks hooks("losses");
        for (const size_t group : groups) {
            const Rounding rounding{coarsestFor(group), gain};
            for (const ModuleId id : matrices_[group].modules) {
                const auto round = [this, id, rounding](const Arguments& input, const Value& /*output*/) {
                    return twin_.call(id, input, rounding);
                };
                hooks.add(*modules_[id], std::make_shared<AlteringHook>(round));
            }
        }
        return reader_.readForDivergence();
    }

    void measureInto(std::vector<double>& byGroup, const Groups& groups, double gain) {
        const double loss = lossOf(groups, gain);
        for (const size_t group : groups) byGroup[group] = loss;
    }

    const Outline& outline_;
    std::vector<Module*> modules_;
    std::vector<MatrixGroup> matrices_;
    LossyTwin twin_;
    SampleReader& reader_;
    const Progress& progress_;
    std::map<Groups, double> measured_;
    int64_t passes_ = 0;
    int64_t passesDone_ = 0;
};

/// Places the model in its own precision, and leaves room in RAM for the twin's calls.
void placeForMeasuring(Engine& engine, const Outline& outline, const std::vector<MatrixGroup>& matrices,
                       const RunShape& shape, MachineSettings settings, const Progress& progress) {
    int64_t working = 0;
    for (const MatrixGroup& group : matrices) {
        for (const ModuleId id : {group.modules.front(), group.modules.back()})
            working = std::max(working, LossyTwin::workingBytes(outline[id], shape.context()));
    }
    settings.budgets[Lane::cpu()] =
        std::max<int64_t>(engine.machine().with(settings).find(Lane::cpu())->budget - working, 0);
    // The twin's calls are made beside the model's own.
    engine.place(makePlan(outline, engine.machine().with(settings).of({}), {shape, shape}), settings, shape,
                 "Measuring the loss", progress);
}

}  // namespace

Losses measureLosses(Engine& engine, OpenModel& model, const Workload& workload,
                     const MachineSettings& settings, const Progress& loading, const Progress& progress) {
    model.requireWeights();
    if (model.summary().task != Task::ContinueText)
        throw InputError("The loss is measured on the next token, so only for a model that continues text.");
    std::vector<MatrixGroup> matrices = matrixGroupsOf(model.outline());
    if (matrices.empty())
        throw InputError(
            "No precision makes any of this model's matrices smaller, so there is no loss to measure.");
    if (model.fusion() != nullptr) model.unfuse();
    model.dropKeptSession();
    // A described machine's budgets do not hold here.
    const MachineSettings here = settings.described.is_null() ? settings : settings.describing(nullptr);
    SampleReader reader(model, workload, engine.machine().with(here));
    placeForMeasuring(engine, model.outline(), matrices, reader.shape(), here, loading);

    const Cancellation cancellation(model.module(), progress);
    const c10::InferenceMode inference;
    const SettleOnExit settle(model.dispatcher());
    reader.lengthenShortSamples(progress);
    return LossMeter(model, std::move(matrices), reader, progress).measure();
}

}  // namespace layerlane
