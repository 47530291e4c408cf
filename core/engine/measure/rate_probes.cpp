#include "core/engine/measure/rate_probes.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <random>

#include "core/base/statistics.h"
#include "core/device/devices.h"
#include "core/device/streams.h"
#include "core/dispatch/offload.h"
#include "core/dispatch/streaming/prefetcher.h"
#include "core/dispatch/streaming/resident_rows.h"
#include "core/engine/decode/decoding.h"
#include "core/engine/measure/profiler.h"
#include "core/kernels/cuda/gpu_product.h"
#include "core/kernels/product.h"
#include "core/models/families.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

/// The median of each rate over a few rounds, so that a busy moment falls on one round and counts for
/// nothing.
Rates usualRates(const std::function<Rates()>& measure) {
    const std::array rounds{measure(), measure(), measure()};
    Rates rates = rounds.front();
    for (const auto rate : {&Rates::bytesPerSecond, &Rates::operationsPerSecond,
                            &Rates::halfOperationsPerSecond, &Rates::copyBytesPerSecond, &Rates::callSeconds,
                            &Rates::contention, &Rates::shallowShare, &Rates::bfloat16Share})
        rates.*rate = median({rounds[0].*rate, rounds[1].*rate, rounds[2].*rate});
    rates.source = Rates::Source::Measured;
    return rates;
}

/// The median over about a sixth of a second, after a call that warms up.
double usualSeconds(c10::Device device, const std::function<void()>& work) {
    const auto finished = [&] {
        work();
        if (!device.is_cpu()) currentStream(device).synchronize();
    };
    finished();
    std::vector<double> seconds;
    for (double total = 0; seconds.size() < 3 || (total < 0.15 && seconds.size() < 25);)
        total += seconds.emplace_back(secondsOf(finished));
    return median(std::move(seconds));
}

void multiplyOnce(const at::Tensor& input, const at::Tensor& weight) {
    const auto product = Product::start(input, {weight.size(0)}, {});
    product->add(0, {weight});
    product->finish();
}

double productSeconds(int64_t tokens, const at::Tensor& weight) {
    const at::Tensor input = at::ones({tokens, weight.size(1)}, weight.options());
    return usualSeconds(weight.device(), [&] { multiplyOnce(input, weight); });
}

double operationsPerSecond(c10::Device device, at::ScalarType dtype) {
    const int64_t size = device.is_cuda() ? 4096 : 2048;
    const int64_t tokens = device.is_cuda() ? 4096 : 256;
    return static_cast<double>(2 * size * size * tokens) /
           productSeconds(tokens, at::ones({size, size}, at::device(device).dtype(dtype)));
}

double copyBytesPerSecond(c10::Device gpu) {
    ResidentRows host;
    host.rows = {at::ones({probeBytes / 4}, at::kByte)};
    const at::Tensor target = at::empty_like(host.rows.values, gpu);
    host.pin(*currentGpus());
    return static_cast<double>(target.numel()) /
           usualSeconds(gpu, [&] { target.copy_(host.rows.values, /*non_blocking=*/true); });
}

std::unique_ptr<Model> smallModel() {
    const Json config = {{"model_type", "llama"},     {"vocab_size", 1024},      {"hidden_size", 512},
                         {"intermediate_size", 1408}, {"num_hidden_layers", 16}, {"num_attention_heads", 8},
                         {"num_key_value_heads", 2}};
    auto model = buildModel(JsonView(config, "The probe"), {});
    for (const Module* module : model->subtree()) {
        for (Weight* weight : module->weights()) weight->set(at::full(weight->peek().sizes(), 0.01));
    }
    return model;
}

/// What a small model's token takes on a GPU, for each launch. Its kernels are too short to matter.
double launchSeconds(Lane gpu) {
    const auto model = smallModel();
    dispatch(*model, {{"", {gpu, gpu}}});
    const RunInputs inputs{at::ones({1, 4}, at::kLong), {}, 20};
    Decoding decoding(*model, inputs, {});
    std::vector<double> seconds;
    while (!decoding.isFinished()) seconds.push_back(secondsOf([&] { decoding.accept(decoding.step()); }));
    int64_t launches = 0;
    for (const Module* module : model->subtree()) launches += module->demands().gpuLaunches();
    return median(std::move(seconds)) / static_cast<double>(launches);
}

/// What it takes on the CPU outside its products, for each operator. Real products run in between, since they
/// are what leaves the caches cold.
double operatorSeconds() {
    const auto model = smallModel();
    const Plan plan{{"", Placement::cpu()}};
    dispatch(*model, plan);
    const RunInputs inputs{at::ones({1, 4}, at::kLong), {}, 20};
    Decoding decoding(*model, inputs, {});
    const Outline outline = outlineOf(*model);

    std::vector<double> seconds;
    Profiler profiler(model->subtree(), Layout(outline, plan), {[&](const std::vector<CallRecord>& records) {
                          for (const CallRecord& record : records) {
                              const double sign = record.module == rootModule                ? 1
                                                  : outline[record.module].demands.takesRows ? -1
                                                                                             : 0;
                              seconds.back() += sign * record.times.total();
                          }
                      }});
    while (!decoding.isFinished()) {
        profiler.beginStep(0, std::ssize(seconds), decoding.states());
        seconds.push_back(0);
        decoding.accept(decoding.step());
        profiler.endStep();
    }
    int64_t operators = 0;
    for (const OutlineModule& module : outline.modules())
        operators += module.demands.takesRows ? 0 : module.demands.operators;
    return std::max(median(std::move(seconds)) / static_cast<double>(operators), 1e-6);
}

/// Reads matrices as the disk lane does, each after the last, round and round.
class DiskProbe {
public:
    explicit DiskProbe(std::span<const DiskWeight> pieces) : pieces_(pieces) {}

    /// `work` is called with the size of each slice as it arrives.
    double secondsPerByte(const Prefetcher::Settings& settings, const std::function<void(int64_t)>& work) {
        // Few enough to go round twice: the first time teaches the prefetcher their order.
        std::vector<const DiskWeight*> cycle;
        for (int64_t bytes = 0; bytes < cycleBytes && cycle.size() < pieces_.size();)
            bytes += cycle.emplace_back(&pieces_[next_++ % pieces_.size()])->location()->bytes;
        Prefetcher prefetcher(settings);
        const auto goRound = [&](const std::function<void(int64_t)>& each) {
            for (const DiskWeight* piece : cycle) {
                prefetcher.forEachSlice(*piece, [&](int64_t /*row*/, const at::Tensor& slice) {
                    if (each) each(static_cast<int64_t>(slice.nbytes()));
                });
            }
        };
        const double first = secondsOf([&] { goRound({}); });
        const auto bytes = static_cast<double>(prefetcher.bytesRead());
        // On a disk this slow, nothing else matters.
        if (first > 0.5) return first / bytes;
        return secondsOf([&] {
                   goRound(work);
                   goRound(work);
               }) /
               (2 * bytes);
    }

private:
    static constexpr int64_t cycleBytes = 128 * mebibyte;

    std::span<const DiskWeight> pieces_;
    size_t next_ = 0;
};

/// Reads while the CPU computes for just as long, and sees how far that is from perfect overlap.
double contentionOf(DiskProbe& disk, double secondsPerByte, const at::Tensor& weight) {
    const at::Tensor input = at::ones({1, weight.size(1)});
    const double secondsPerRow = productSeconds(1, weight) / static_cast<double>(weight.size(0));
    int64_t row = 0;
    const double together = disk.secondsPerByte({Rates::deepRing}, [&](int64_t bytes) {
        const int64_t rows = std::clamp<int64_t>(
            std::llround(static_cast<double>(bytes) * secondsPerByte / secondsPerRow), 1, weight.size(0));
        if (row + rows > weight.size(0)) row = 0;
        multiplyOnce(input, weight.narrow(0, std::exchange(row, row + rows), rows));
    });
    return std::clamp(together / secondsPerByte - 1, 0.0, 0.95);
}

}  // namespace

Rates measureDevice(Lane lane) {
    const c10::InferenceMode inference;
    const c10::Device device = deviceOf(lane);
    return usualRates([&] {
        Rates rates;
        rates.bytesPerSecond =
            probeBytes / productSeconds(1, at::ones({probeBytes / 4 / 4096, 4096}, device));
        rates.operationsPerSecond = operationsPerSecond(device, at::kFloat);
        rates.halfOperationsPerSecond = operationsPerSecond(device, lane.isGpu() ? at::kHalf : at::kBFloat16);
        if (lane.isGpu()) {
            rates.bfloat16Share = operationsPerSecond(device, at::kBFloat16) / rates.halfOperationsPerSecond;
            rates.copyBytesPerSecond = copyBytesPerSecond(device);
        }
        rates.callSeconds = lane.isGpu() ? launchSeconds(lane) : operatorSeconds();
        return rates;
    });
}

double productBytesPerSecond(Lane gpu, Precision precision,
                             const std::vector<std::pair<int64_t, int64_t>>& shapes) {
    const c10::InferenceMode inference;
    const c10::Device device = deviceOf(gpu);
    std::vector<std::pair<at::Tensor, WeightRows>> products;
    double bytes = 0;
    for (const auto& [outputs, inputs] : shapes) {
        const WeightRows row = WeightRows::reduced(at::linspace(-1, 1, inputs).unsqueeze(0), precision);
        const WeightRows matrix{row.values.to(device).repeat({outputs, 1}),
                                row.sides.defined() ? row.sides.to(device).repeat({outputs}) : row.sides,
                                row.encoding, outputs, inputs};
        products.emplace_back(at::ones({1, inputs}, at::device(device).dtype(at::kBFloat16)), matrix);
        bytes += static_cast<double>(matrix.values.nbytes());
    }
    return bytes / usualSeconds(device, [&] {
               for (const auto& [input, matrix] : products) gpu::multiply(input, {matrix});
           });
}

Rates measureDisk(const std::vector<TensorLocation>& tensors, bool hasRoomToCompute) {
    // Pieces from all over the checkpoint, so that neither one large tensor nor a drive's own cache decides.
    std::vector<DiskWeight> pieces;
    for (const TensorLocation& tensor : tensors) {
        const int64_t bytes = std::min(tensor.bytes, 32 * mebibyte) / 4 * 4;
        if (bytes >= 64 * kibibyte)
            pieces.emplace_back(TensorLocation{
                DType::named("float32").value_or(DType()), {bytes / 4}, tensor.file, tensor.offset, bytes});
    }
    if (pieces.empty()) return Rates::typicalDisk();
    std::shuffle(pieces.begin(), pieces.end(), std::mt19937(1));
    DiskProbe disk(pieces);
    const c10::InferenceMode inference;
    const at::Tensor weight = hasRoomToCompute ? at::ones({probeBytes / 2 / 4 / 4096, 4096}) : at::Tensor();
    return usualRates([&] {
        Rates rates = Rates::typicalDisk();
        const double deep = disk.secondsPerByte({Rates::deepRing}, {});
        rates.bytesPerSecond = 1 / deep;
        rates.shallowShare = std::min(deep / disk.secondsPerByte({Rates::shallowRing}, {}), 1.0);
        if (weight.defined()) rates.contention = contentionOf(disk, deep, weight);
        rates.copyBytesPerSecond =
            1 / disk.secondsPerByte({.ringBytes = Rates::deepRing, .buffered = true}, {});
        return rates;
    });
}

}  // namespace layerlane
