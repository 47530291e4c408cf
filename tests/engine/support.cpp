#include "tests/engine/support.h"

#include <hwy/targets.h>

#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/batches/input_file.h"
#include "core/nn/dtypes.h"
#include "core/nn/outline_of.h"

namespace layerlane::test {

void SimulatedSuite::useSimulatedGpus() {
    countHostMemory();
    simulateGpus({gibibyte, gibibyte});
    simulated::Runtime::Handle()->faults = {};
    at::manual_seed(1);
}

void GpuSuite::initTestCase_data() {
    QTest::addColumn<bool>("onCuda");
    const QByteArray wanted = qgetenv("LAYERLANE_TEST_GPUS");
    if (wanted != "cuda") QTest::newRow("simulated") << false;
    if (wanted != "simulated") QTest::newRow("cuda") << true;
}

void GpuSuite::init() {
    QFETCH_GLOBAL(const bool, onCuda);
    useSimulatedGpus();
    if (!onCuda) return;
    simulateGpus({});
    releaseCachedMemory();
    if (gpuCount() > 0) return;
    const RealGpus& real = realGpus();
    QVERIFY2(real.notice.empty(), real.notice.c_str());
    QVERIFY2(qgetenv("LAYERLANE_TEST_GPUS") != "cuda", real.whyNone.c_str());
    QSKIP("There is no CUDA card.");
}

void InstructionSetSuite::initTestCase_data() {
    QTest::addColumn<qint64>("target");
    for (const int64_t target : hwy::SupportedAndGeneratedTargets())
        QTest::newRow(hwy::TargetName(target)) << qint64{target};
}

void InstructionSetSuite::init() {
    QFETCH_GLOBAL(const qint64, target);
    hwy::SetSupportedTargetsForTest(target);
    at::manual_seed(1);
}

void InstructionSetSuite::cleanup() {
    hwy::SetSupportedTargetsForTest(0);
}

void addModelRows(const std::vector<std::string>& names) {
    QTest::addColumn<std::string>("name");
    for (const std::string& name : names) QTest::newRow(name.c_str()) << name;
}

ModelReference fixtureModel(const std::string& name, const std::string& dtype) {
    return {ModelReference::Kind::Path, utf8(fixture("models/" + name)), dtype};
}

ModelReference checkpointModel(const std::string& name, const std::string& dtype) {
    return {ModelReference::Kind::Path, utf8(fixture("checkpoints/" + name)), dtype};
}

at::Tensor expectedTensor(const std::string& model, const std::string& name) {
    return readTensor(readSafetensors(fixture("models/" + model + "/expected.safetensors")).at(name));
}

RunInputs fixtureInputs(OpenModel& model, const std::string& name) {
    if (model.summary().task == Task::ContinueText)
        return {expectedTensor(name, "input_ids"), expectedTensor(name, "attention_mask").ne(0), 9};
    return inputsFromFile(model, fixture("models/" + name + "/inputs.safetensors"), 9);
}

std::pair<at::Tensor, at::Tensor> expectedAndActual(const std::string& name, const RunInputs& inputs,
                                                    const at::Tensor& logits) {
    if (std::ranges::count(fixtureModels, name) > 0)
        return {expectedTensor(name, "padded_step_logits"), logits};
    const at::Tensor expected = expectedTensor(name, "logits");
    if (expected.dim() == 2) return {expected.unsqueeze(1), logits};
    if (!inputs.padding.defined()) return {expected, logits};
    return {expected.index({inputs.padding}), logits.index({inputs.padding})};
}

Outline outlineFor(const Json& config, const std::string& dtype) {
    return outlineOf(
        *buildModel(JsonView(config, "config"), {toScalarType(DType::named(dtype).value_or(DType()))}));
}

at::Tensor madeUpIntegers(const OutlineTensor& tensor) {
    if (tensor.shape.size() != 2) return {};
    return (at::arange(tensor.shape[0]).unsqueeze(1) + at::arange(tensor.shape[1]))
        .remainder(tensor.shape[1] + 1);
}

ModelReference writeModel(const Json& config, const std::filesystem::path& folder, const std::string& dtype,
                          const std::function<at::Tensor(const OutlineTensor&)>& values) {
    const Outline outline = outlineFor(config, "float32");
    std::vector<std::pair<std::string, at::Tensor>> tensors;
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            if (tensor.name != tensor.storage) continue;
            const at::Tensor made = tensor.dtype == "int64" ? madeUpIntegers(tensor)
                                    : values                ? values(tensor)
                                                            : at::full(tensor.shape, 0.01);
            if (made.defined()) tensors.emplace_back(tensor.name, made);
        }
    }
    saveTensors(folder / "model.safetensors", tensors);
    writeTextFile(folder / "config.json", dumpJson(config));
    return {ModelReference::Kind::Path, utf8(folder), dtype};
}

Plan randomPlan(const Outline& outline, const std::vector<Lane>& devices, std::mt19937& random) {
    Plan plan;
    for (const OutlineModule& module : outline.modules()) {
        const Lane device = devices[random() % devices.size()];
        const std::array lanes{device, Lane::cpu(), Lane::disk()};
        if (!module.tensors.empty()) plan.set(module.path, {lanes.at(random() % 3), device});
    }
    return plan;
}

RunInputs firstBatchOf(OpenModel& model, const Workload& workload) {
    return RunSchedule::fromWorkload(model, workload).batches.front().whole();
}

RunResult runModel(OpenModel& model, const RunInputs& inputs, const RunListeners& listeners,
                   const Progress& progress) {
    return runSchedule(model, {{inputs}}, listeners, progress);
}

Generated generate(OpenModel& model, const Plan& plan, const RunInputs& inputs) {
    model.place(plan);
    RunProfile profile(model.outline().size());
    std::vector<at::Tensor> logits;
    RunListeners listeners;
    listeners.logits = [&](const at::Tensor& step) {
        // They are no part of the run's memory.
        const HostUseScope apart(HostUse::Uncounted);
        logits.push_back(step.clone());
    };
    listeners.records = [&](const std::vector<CallRecord>& records) {
        for (const CallRecord& record : records) profile.add(record);
    };
    RunResult result = runModel(model, inputs, listeners);
    return {std::move(result), at::cat(logits, 1), std::move(profile)};
}

void saveTensors(const std::filesystem::path& path,
                 const std::vector<std::pair<std::string, at::Tensor>>& tensors) {
    std::vector<TensorToWrite> entries;
    entries.reserve(tensors.size());
    for (const auto& named : tensors) {
        entries.push_back({named.first, toDType(named.second.scalar_type()), named.second.sizes().vec(),
                           [&named](AtomicFile& file) { writeTensor(file, named.second); }});
    }
    writeSafetensors(path, entries);
}

double largestDifference(const at::Tensor& a, const at::Tensor& b) {
    if (a.sizes() != b.sizes()) return HUGE_VAL;
    return (a.cpu().to(at::kDouble) - b.cpu().to(at::kDouble)).abs().max().item<double>();
}

int64_t bytesOn(c10::Device device) {
    return readMemory(device).total;
}

LambdaHook& addLambdaHook(Module& module) {
    const auto hook = std::make_shared<LambdaHook>();
    module.hooks().add("lambda", hook);
    return *hook;
}

at::Tensor WatchedWeights::read(const std::string& name) const {
    {
        const std::lock_guard lock(mutex_);
        if (name == failing_) throw Error("The disk failed.");
        reads_.push_back(name);
    }
    return source_->read(name);
}

std::vector<std::string> WatchedWeights::takeReads() {
    const std::lock_guard lock(mutex_);
    return std::exchange(reads_, {});
}

void WatchedWeights::failOn(const std::string& name) {
    const std::lock_guard lock(mutex_);
    failing_ = name;
}

}  // namespace layerlane::test
