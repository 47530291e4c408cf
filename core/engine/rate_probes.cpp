#include "core/engine/rate_probes.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "core/device/devices.h"
#include "core/device/streams.h"
#include "core/dispatch/offload.h"
#include "core/dispatch/prefetcher.h"
#include "core/dispatch/resident_rows.h"
#include "core/engine/decoding.h"
#include "core/engine/profiler.h"
#include "core/kernels/product.h"
#include "core/models/families.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

double secondsOf(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double middleOf(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

/// The median over about a quarter of a second, after a call that warms up.
double usualSeconds(c10::Device device, const std::function<void()>& work) {
    const auto finished = [&] {
        work();
        if (!device.is_cpu()) currentStream(device).synchronize();
    };
    finished();
    std::vector<double> seconds;
    for (double total = 0; seconds.size() < 3 || (total < 0.25 && seconds.size() < 25);)
        total += seconds.emplace_back(secondsOf(finished));
    return middleOf(std::move(seconds));
}

double productSeconds(int64_t tokens, const at::Tensor& weight) {
    const at::Tensor input = at::ones({tokens, weight.size(1)}, weight.options());
    return usualSeconds(weight.device(), [&] {
        const auto product = Product::start(input, weight.size(0), {}, Product::RowIs::Output);
        product->add(0, {weight});
        product->finish();
    });
}

double operationsPerSecond(c10::Device device, at::ScalarType dtype) {
    const int64_t size = device.is_cpu() ? 2048 : 4096;
    const int64_t tokens = device.is_cpu() ? 256 : 4096;
    return static_cast<double>(2 * size * size * tokens) /
           productSeconds(tokens, at::ones({size, size}, at::device(device).dtype(dtype)));
}

double copyBytesPerSecond(c10::Device gpu) {
    ResidentRows host;
    host.rows = {at::ones({probeBytes / 4}, at::kByte)};
    host.pin(*currentGpus());
    const at::Tensor target = at::empty_like(host.rows.values, gpu);
    return static_cast<double>(target.numel()) /
           usualSeconds(gpu, [&] { target.copy_(host.rows.values, /*non_blocking=*/true); });
}

/// What a small model's token takes outside its products, for each operator. Real products run in between,
/// since they are what leaves the caches cold.
double callSeconds(Lane lane) {
    const Json config = {{"model_type", "llama"},     {"vocab_size", 1024},      {"hidden_size", 512},
                         {"intermediate_size", 1408}, {"num_hidden_layers", 16}, {"num_attention_heads", 8},
                         {"num_key_value_heads", 2}};
    const auto model = buildModel(JsonView(config, "The probe"), {});
    for (const Module* module : model->subtree()) {
        for (Weight* weight : module->weights()) weight->set(at::full(weight->peek().sizes(), 0.01));
    }
    const Plan plan{{"", {lane, lane}}};
    dispatch(*model, plan);
    const RunInputs inputs{at::ones({1, 4}, at::kLong), {}, 32};
    Decoding decoding(*model, inputs, {});
    const Outline outline = outlineOf(*model);

    std::vector<double> seconds;
    Profiler profiler(*model, Layout(outline, plan), decoding.cache(),
                      [&](const std::vector<ModuleSample>& samples) {
                          for (const ModuleSample& sample : samples) {
                              const double sign = sample.module == rootModule                ? 1
                                                  : outline[sample.module].demands.takesRows ? -1
                                                                                             : 0;
                              seconds.back() += sign * sample.times.total();
                          }
                      });
    while (!decoding.isFinished()) {
        profiler.beginStep(std::ssize(seconds));
        seconds.push_back(0);
        decoding.accept(decoding.step());
        profiler.endStep();
    }
    int64_t operators = 0;
    for (const OutlineModule& module : outline.modules())
        operators += module.demands.takesRows ? 0 : module.demands.operators;
    return std::max(middleOf(std::move(seconds)) / static_cast<double>(operators), 1e-6);
}

/// Reads matrices as the disk lane does, until the time or the bytes are up.
double readingRate(const std::vector<DiskWeight>& weights, bool buffered, int64_t mostBytes) {
    Prefetcher prefetcher({32 * mebibyte, true, buffered});

    double seconds = 0;
    for (size_t turn = 0; seconds < 0.6 && prefetcher.bytesRead() < mostBytes; ++turn)
        seconds += secondsOf([&] {
            prefetcher.forEachSlice(weights[turn % weights.size()], [](int64_t, const at::Tensor&) {});
        });
    return static_cast<double>(prefetcher.bytesRead()) / seconds;
}

}  // namespace

Rates measureDevice(Lane lane) {
    const c10::InferenceMode inference;
    const c10::Device device = deviceOf(lane);
    Rates rates{Rates::Source::Measured};
    rates.bytesPerSecond = probeBytes / productSeconds(1, at::ones({probeBytes / 4 / 4096, 4096}, device));
    rates.operationsPerSecond = operationsPerSecond(device, at::kFloat);
    rates.halfOperationsPerSecond = operationsPerSecond(device, lane.isGpu() ? at::kHalf : at::kBFloat16);
    if (lane.isGpu()) rates.copyBytesPerSecond = copyBytesPerSecond(device);
    rates.callSeconds = callSeconds(lane);
    return rates;
}

Rates measureDisk(const std::vector<TensorLocation>& tensors) {
    // Pieces from all over the checkpoint, so that neither one large tensor nor a drive's own cache decides.
    std::vector<DiskWeight> pieces;
    for (const TensorLocation& tensor : tensors) {
        const int64_t bytes = std::min(tensor.bytes, 32 * mebibyte) / 4 * 4;
        if (bytes >= 64 * kibibyte)
            pieces.emplace_back(TensorLocation{
                DType::named("float32").value_or(DType()), {bytes / 4}, tensor.file, tensor.offset, bytes});
    }
    Rates rates = Rates::typicalDisk();
    if (pieces.empty()) return rates;
    std::shuffle(pieces.begin(), pieces.end(), std::mt19937(1));
    rates.source = Rates::Source::Measured;
    rates.bytesPerSecond = readingRate(pieces, false, 4 * gibibyte);
    pieces.erase(pieces.begin() + std::min<ptrdiff_t>(std::ssize(pieces), 4), pieces.end());
    for (int pass = 0; pass < 2; ++pass) rates.copyBytesPerSecond = readingRate(pieces, true, 512 * mebibyte);
    return rates;
}

}  // namespace layerlane
