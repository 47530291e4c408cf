#pragma once

#include <ATen/ATen.h>
#include <layerlane/layerlane.h>

#include <random>

#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/device/gpu_backend.h"
#include "core/device/host_allocator.h"
#include "core/device/simulated/runtime.h"
#include "core/engine/batches/run_schedule.h"
#include "core/engine/run/run_model.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// Starts each test with two fresh simulated GPUs.
class SimulatedSuite : public QObject {
    Q_OBJECT

protected:
    static void useSimulatedGpus();

    /// With one card, both are that card.
    static Lane gpuLane(int index) { return Lane::gpu(std::min(index, gpuCount() - 1)); }
    static Placement onGpu(int index) { return Placement::on(gpuLane(index), {}); }
    static c10::Device gpu(int index) { return deviceOf(gpuLane(index)); }

private Q_SLOTS:
    void init() { useSimulatedGpus(); }
};

/// Runs each test on two simulated GPUs, and again on CUDA if there is a card. LAYERLANE_TEST_GPUS may name
/// just one of the two, "simulated" or "cuda", and then having no card is a failure.
class GpuSuite : public SimulatedSuite {
    Q_OBJECT

protected:
    static bool isOnCard() { return currentGpus() == cudaGpus(); }
    /// For an Engine or a Fit that is to have the row's GPUs.
    static MachineSettings gpuSettings() {
        return isOnCard() ? MachineSettings() : MachineSettings{.simulatedGpus = {gibibyte, gibibyte}};
    }

private Q_SLOTS:
    void initTestCase_data();
    void init();
};

/// Runs each test with every instruction set that this processor has.
class InstructionSetSuite : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase_data();
    void init();
    void cleanup();
};

inline const c10::Device cpuDevice(c10::kCPU);
inline const c10::Device metaDevice(c10::kMeta);

inline const std::vector<std::string> fixtureModels = {"gpt2",
                                                       "gpt2_untied",
                                                       "llama",
                                                       "llama_linear",
                                                       "llama_dynamic",
                                                       "llama3",
                                                       "smollm2",
                                                       "mistral",
                                                       "qwen2",
                                                       "qwen3",
                                                       "llama_yarn",
                                                       "opt",
                                                       "opt_350m",
                                                       "gpt_neox",
                                                       "gpt_neox_serial",
                                                       "gptj",
                                                       "gemma2",
                                                       "gemma3",
                                                       "phi3",
                                                       "phi3_long",
                                                       "mixtral",
                                                       "qwen3_moe",
                                                       "gemma3_vl",
                                                       "mistral3",
                                                       "ministral3_vl",
                                                       "qwen3_vl",
                                                       "qwen3_vl_moe",
                                                       "qwen3_5_vl",
                                                       "qwen3_5_moe_vl",
                                                       "gemma4_vl",
                                                       "kimi_k25",
                                                       "llama4_vl",
                                                       "smollm3",
                                                       "minimax_m2",
                                                       "qwen3_next",
                                                       "qwen3_5",
                                                       "qwen3_5_moe",
                                                       "gpt_oss",
                                                       "gemma4",
                                                       "gemma4_small",
                                                       "deepseek_v3",
                                                       "glm4_moe",
                                                       "glm4_moe_lite",
                                                       "deepseek_v32",
                                                       "glm_moe_dsa",
                                                       "nemotron_h",
                                                       "nemotron_h_latent",
                                                       "llama4",
                                                       "deepseek_v4",
                                                       "qwen4_exp",
                                                       "glm5_next"};
/// Those of them with several residual streams (tests/reference/make_stream_models.py).
inline const std::vector<std::string> streamModels = {"deepseek_v4", "qwen4_exp", "glm5_next"};
/// Those that do something else than continue text (tests/reference/make_task_models.py).
inline const std::vector<std::string> taskModels = {
    "bert", "bert_classifier", "roberta", "roberta_classifier", "distilbert", "distilbert_classifier", "vit",
    "t5",   "flan_t5",         "whisper"};

/// Adds a "name" column with a row for each.
void addModelRows(const std::vector<std::string>& names = fixtureModels);
ModelReference fixtureModel(const std::string& name, const std::string& dtype = "");
/// A folder or file under tests/fixtures/checkpoints.
ModelReference checkpointModel(const std::string& name, const std::string& dtype = "");
/// What transformers computed with it (tests/reference/make_models.py).
at::Tensor expectedTensor(const std::string& model, const std::string& name);

/// Those of a model of either list, padded, for nine new tokens if it generates.
RunInputs fixtureInputs(OpenModel& model, const std::string& name);
/// The logits that transformers gave for them, in the shape of a run's, and ours with the padding left out.
std::pair<at::Tensor, at::Tensor> expectedAndActual(const std::string& name, const RunInputs& inputs,
                                                    const at::Tensor& logits);

/// The outline of the model that a config describes.
Outline outlineFor(const Json& config, const std::string& dtype = "bfloat16");
/// For a tensor of integers in a made-up checkpoint. A table of experts names one more than a token gets. A
/// list of constants is undefined, to be left out, since the model then works it out from its config.
at::Tensor madeUpIntegers(const OutlineTensor& tensor);
/// Writes that model, with constant weights unless `values` makes others.
ModelReference writeModel(const Json& config, const std::filesystem::path& folder, const std::string& dtype,
                          const std::function<at::Tensor(const OutlineTensor&)>& values = {});
/// A random place for every module that owns tensors.
Plan randomPlan(const Outline& outline, const std::vector<Lane>& devices, std::mt19937& random);

/// The workload's first batch.
RunInputs firstBatchOf(OpenModel& model, const Workload& workload);
/// Runs one batch, once.
RunResult runModel(OpenModel& model, const RunInputs& inputs, const RunListeners& listeners = {},
                   const Progress& progress = {});

struct Generated {
    RunResult result;
    /// Of each step, joined along the positions.
    at::Tensor logits;
    RunProfile profile;
};

/// Applies the plan and runs.
Generated generate(OpenModel& model, const Plan& plan, const RunInputs& inputs);

/// Writes a safetensors file.
void saveTensors(const std::filesystem::path& path,
                 const std::vector<std::pair<std::string, at::Tensor>>& tensors);

double largestDifference(const at::Tensor& a, const at::Tensor& b);
int64_t bytesOn(c10::Device device);

/// A hook whose events are lambdas.
struct LambdaHook final : Hook {
    std::function<void(Arguments&)> before = [](Arguments&) {};
    std::function<void(Value&)> after = [](Value&) {};
    /// Runs with the module's weights in place.
    std::function<void()> during = [] {};

    void beforeForward(Module& /*module*/, Arguments& arguments) override { before(arguments); }
    void afterForward(Module& /*module*/, Value& output) override { after(output); }
    Value forward(Module& /*module*/, Arguments& arguments, const Forward& next) override {
        during();
        return next(arguments);
    }
};

LambdaHook& addLambdaHook(Module& module);

/// Passes reads on to another source, and lists them.
class WatchedWeights final : public WeightSource {
public:
    explicit WatchedWeights(std::shared_ptr<WeightSource> source) : source_(std::move(source)) {}

    bool contains(const std::string& name) const override { return source_->contains(name); }
    at::Tensor read(const std::string& name) const override;
    int64_t bytesOnDisk(const std::string& name) const override { return source_->bytesOnDisk(name); }

    /// Empties the list.
    std::vector<std::string> takeReads();
    void failOn(const std::string& name);

private:
    std::shared_ptr<WeightSource> source_;
    mutable std::mutex mutex_;
    mutable std::vector<std::string> reads_;
    std::string failing_;
};

}  // namespace layerlane::test

/// For a test of a GpuSuite that counts exact bytes or events, or plants faults.
#define SIMULATED_ONLY()                                            \
    do {                                                            \
        if (isOnCard()) QSKIP("This looks inside simulated GPUs."); \
    } while (false)

#define VERIFY_CLOSE(actual, expected, tolerance)                                                   \
    do {                                                                                            \
        const double worstDifference = layerlane::test::largestDifference((actual), (expected));    \
        QVERIFY2(worstDifference <= (tolerance), layerlane::formatNumber(worstDifference).c_str()); \
    } while (false)
