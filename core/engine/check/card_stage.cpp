#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <torch/headeronly/version.h>

#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/device/gpu_backend.h"
#include "core/engine/check/check.h"

namespace layerlane::check {
namespace {

Outcome findCards(const Check& check) {
    simulateGpus(check.settings().simulatedGpus);
    const GpuBackend* gpus = currentGpus();
    const RealGpus& real = realGpus();
    if (gpus == nullptr) return {false, real.notice.empty() ? real.whyNone : real.notice};
    std::vector<std::string> cards;
    Json figures = Json::array();
    for (int index = 0; index < gpus->count(); ++index) {
        const MachineLane lane = gpus->describe(index);
        cards.push_back(concat(lane.lane.label(), " is ", lane.name, ", ", gpus->specification(index), "."));
        figures.push_back({{"name", lane.name}, {"capacity", lane.capacity}, {"budget", lane.budget}});
    }
    if (!check.isSimulated() && !real.notice.empty()) cards.push_back(real.notice);
    return {true, concat(join(cards, " "), " LibTorch is " TORCH_VERSION "."), {{"gpus", figures}}};
}

/// Computes the same on the CPU and on the card, from seeded numbers between -0.9 and 0.9.
Outcome agreesWithCpu(Lane lane, const std::function<at::Tensor(const at::Tensor&)>& compute) {
    constexpr double tolerance = 1e-4;
    const at::Tensor input = at::empty({256, 256}).uniform_(-0.9, 0.9, at::detail::createCPUGenerator(1));
    const at::Tensor expected = compute(input);
    const at::Tensor actual = compute(input.to(deviceOf(lane))).cpu();
    const auto difference = ((actual - expected).abs().max() / expected.abs().max()).item<double>();
    return {difference <= tolerance,
            concat("It differs from the CPU by ", formatNumber(difference), ", where ",
                   formatNumber(tolerance), " is allowed."),
            {{"difference", difference}}};
}

}  // namespace

void checkCard(const Check& check) {
    if (!check.attempt("Driver and card", [&] { return findCards(check); })) return;
    for (int index = 0; index < gpuCount(); ++index) {
        const Lane lane = Lane::gpu(index);
        const auto attempt = [&](const char* name,
                                 const std::function<at::Tensor(const at::Tensor&)>& compute) {
            check.attempt(concat(name, " on ", lane.label()), [&] { return agreesWithCpu(lane, compute); });
        };
        attempt("A trial kernel", [](const at::Tensor& input) { return (input * 3 + 1).softmax(1); });
        attempt("cuBLAS", [](const at::Tensor& input) { return input.matmul(input); });
        // In doubles, since cuDNN may round floats to 10 bits.
        attempt("cuDNN", [](const at::Tensor& input) {
            const at::Tensor wide = input.to(at::kDouble);
            return at::conv1d(wide.view({1, 16, -1}), wide.slice(0, 0, 1).view({4, 16, 4}));
        });
        // LibTorch ships no kernel for this function, and has NVRTC compile one.
        attempt("An NVRTC kernel", [](const at::Tensor& input) { return input.erfinv(); });
    }
}

}  // namespace layerlane::check
