#include "core/dispatch/offload.h"

#include <algorithm>

#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/quantisation/quantiser_files.h"
#include "core/checkpoint/quantisation/stored_planes.h"
#include "core/device/devices.h"
#include "core/dispatch/sources/checkpoint_weights.h"
#include "core/dispatch/sources/offload_folder.h"
#include "core/dispatch/sources/quantised_matrices.h"
#include "core/nn/encodings.h"
#include "core/nn/outline_of.h"
#include "core/plan/exchange/device_map.h"

namespace layerlane {
namespace {

/// What the config beside the weights says, if there is one.
QuantisationConfig quantisationBeside(const std::filesystem::path& weights) {
    const auto read = [&](const std::string& name) {
        const std::filesystem::path file = weights.parent_path() / name;
        return isFile(file) ? readConfigJson(InputFile(file)) : Json::object();
    };
    Json config = read(model_file::config);
    addQuantiserFiles(config, read);
    QuantisationConfig quantisation =
        QuantisationConfig::read({config, utf8(weights.parent_path() / model_file::config)});
    if (!quantisation.obstacle.empty()) throw NotBuiltIn(quantisation.obstacle);
    return quantisation;
}

std::shared_ptr<WeightSource> openWeights(Module& model, std::filesystem::path path) {
    if (isFolder(path)) {
        if (isFile(path / "index.json")) return std::make_shared<OffloadFolder>(path);
        const ModelFolder::Weights found = ModelFolder(std::make_shared<LocalFiles>(path), "").findWeights();
        if (found.name.empty()) throw InputError(found.whyNone);
        path /= pathFromUtf8(found.name);
    }
    const Outline outline = outlineOf(model);
    TensorIndex tensors = withoutHolder(readCheckpoint(path), outline, "");
    // A program's own config.json is none of our business, unless the weights need it.
    if (std::ranges::any_of(outline.modules(),
                            [&](const OutlineModule& module) { return holdsPlanes(tensors, module.path); }))
        tensors = withMatricesGathered(std::move(tensors), model, quantisationBeside(path));
    auto weights = std::make_shared<CheckpointWeights>(outline, tensors, utf8(path));
    adoptEncodings(model, [&](const std::string& name, const Module& /*owner*/, const Weight& /*matrix*/) {
        const auto stored = weights->locate(name);
        return stored ? stored->encoding : Encoding();
    });
    return weights;
}

Lane laneOrDefault(const std::optional<Lane>& lane) {
    return lane ? *lane : defaultComputeLane();
}

void moveWeights(Module& model, c10::Device device) {
    for (const Module* module : model.subtree()) {
        for (Weight* weight : module->weights()) {
            const at::Tensor tied = weight->tiedCopyOn(device);
            weight->set(tied.defined() ? tied : moveTensor(weight->get(), device));
        }
    }
}

}  // namespace

Dispatcher dispatch(Module& model, const Plan& plan, DispatchOptions options) {
    Dispatcher dispatcher(model, std::move(options));
    dispatcher.apply(plan);
    return dispatcher;
}

Dispatcher cpuOffload(Module& model, std::optional<Lane> runsOn, DispatchOptions options) {
    return dispatch(model, {{"", Placement::cpu(laneOrDefault(runsOn))}}, std::move(options));
}

Dispatcher diskOffload(Module& model, const std::filesystem::path& folder, std::optional<Lane> runsOn,
                       DispatchOptions options) {
    options.offloadFolder = folder;
    return dispatch(model, {{"", Placement::disk(laneOrDefault(runsOn))}}, std::move(options));
}

Dispatcher loadAndDispatch(Module& model, const std::filesystem::path& checkpoint, const Plan& plan,
                           DispatchOptions options) {
    options.checkpoint = openWeights(model, checkpoint);
    return dispatch(model, plan, std::move(options));
}

Plan parseDeviceMap(Module& model, const std::string& json) {
    return readDeviceMap(json, "The device map", outlineOf(model));
}

class PipelineOffload::Mover final : public Hook {
public:
    Mover(Module& model, c10::Device device, std::weak_ptr<Mover> previous)
        : model_(model), device_(device), previous_(std::move(previous)) {}

    Module& model() const { return model_; }

    void offload() {
        moveWeights(model_, at::kCPU);
        onDevice_ = false;
    }

    void attached(Module& /*module*/) override { offload(); }
    void detached(Module& /*module*/) override { offload(); }

    void beforeForward(Module& /*module*/, Arguments& arguments) override {
        if (const auto previous = previous_.lock()) previous->offload();
        if (!onDevice_) moveWeights(model_, device_);
        onDevice_ = true;
        arguments.forEachTensor([&](at::Tensor& tensor) { tensor = moveTensor(tensor, device_); });
    }

    std::string describe() const override { return "PipelineOffload(executionDevice=" + device_.str() + ")"; }

private:
    Module& model_;
    c10::Device device_;
    std::weak_ptr<Mover> previous_;
    bool onDevice_ = false;
};

PipelineOffload::PipelineOffload(Module& model, std::optional<Lane> runsOn, const PipelineOffload* previous) {
    const auto hook = std::make_shared<Mover>(model, deviceOf(laneOrDefault(runsOn)),
                                              previous != nullptr ? previous->hook_ : std::weak_ptr<Mover>());
    model.hooks().add(hookName, hook);
    hook_ = hook;
}

void PipelineOffload::offload() const {
    if (const auto hook = hook_.lock()) hook->offload();
}

void PipelineOffload::remove() const {
    if (const auto hook = hook_.lock()) hook->model().hooks().remove(hookName);
}

}  // namespace layerlane
