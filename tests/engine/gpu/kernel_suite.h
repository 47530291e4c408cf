#pragma once

#include <set>

#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/kernels/cuda/own_kernels.h"
#include "core/kernels/weight_rows.h"
#include "core/nn/dtypes.h"
#include "tests/engine/support.h"
#include "tests/gpu/host_threads.h"

// Running the source of our GPU kernels in a GpuSuite: on the CPU, thread by thread, or on the row's card.
namespace layerlane::test {

inline c10::Device kernelDevice() {
    return currentGpus() == cudaGpus() ? deviceOf(Lane::gpu(0)) : cpuDevice;
}

/// A copy of the tensor with all of its storage, so that strides and alignment stay.
inline at::Tensor withSameLayout(const at::Tensor& tensor, c10::Device device) {
    const auto elements = static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
    return tensor.as_strided({elements}, {1}, 0)
        .to(device, tensor.scalar_type(), /*non_blocking=*/false, /*copy=*/true)
        .as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

/// Calls `use` with a launcher of the call's kernel.
template <typename Call>
void withLauncher(const Call& call, gpu::ThreadOrder order, const std::function<void(gpu::Launcher)>& use) {
    if (!kernelDevice().is_cpu()) return use(gpu::LoadedKernel(call.name(), kernelDevice()));
    const gpu::Variant variant = call.name().variant;
    use([&](int64_t threads, void* arguments) {
        gpu::runOnHost(threads, order, [&] {
            gpu::runKernelOnHost(variant, *static_cast<typename Call::Arguments*>(arguments));
        });
    });
}

/// The kernel's result and what it has changed, from copies of the operands. Throws Error if those depend on
/// the order of the threads, or if the kernel fails the trial that it would get on a card.
template <typename Call>
std::vector<at::Tensor> outcomeByKernel(const Call& call) {
    std::array<std::vector<at::Tensor>, 2> outcomes;
    for (const gpu::ThreadOrder order : {gpu::ThreadOrder::Forwards, gpu::ThreadOrder::Backwards}) {
        Call own = call;
        for (at::Tensor* tensor : own.operands().all()) *tensor = withSameLayout(*tensor, kernelDevice());
        withLauncher(own, order, [&](gpu::Launcher launcher) {
            outcomes.at(static_cast<size_t>(order)) = gpu::outcomeOf(own.launch(launcher), own.operands());
            static std::set<gpu::KernelName> tried;
            if (tried.insert(own.name()).second) gpu::tryOut(own, kernelDevice(), launcher);
        });
    }
    const auto areAlike = [](const at::Tensor& one, const at::Tensor& other) {
        return one.allclose(other, 0, 0, /*equal_nan=*/true);
    };
    if (!std::ranges::equal(outcomes[0], outcomes[1], areAlike))
        throw Error(concat("The ", call.name().describe(), " depends on the order of its threads."));
    return outcomes[0];
}

template <typename Call>
at::Tensor byKernel(const Call& call) {
    return outcomeByKernel(call).front();
}

/// Random weights in one of the encodings of safetensors files.
inline WeightRows randomEncoded(const Encoding& encoding, int64_t outputs, int64_t inputs) {
    const WeightRows matrix = WeightRows::empty({outputs, inputs}, at::kByte, encoding, at::kCPU);
    matrix.values.view(at::kByte).random_(encoding.codec == Codec::Float8 ? 0x7f : 256);
    for (const Plane& plane : EncodingLayout(encoding, outputs, inputs).sides) {
        const at::Tensor bytes = matrix.sides.narrow(0, plane.offset, plane.bytes);
        if (plane.role == PlaneRole::GroupIndex) {
            bytes.view(at::kInt).copy_(at::randperm(inputs).floor_divide(encoding.groupInputs));
        } else if (plane.role == PlaneRole::Zeros) {
            bytes.random_(256);
        } else if (plane.role == PlaneRole::Scales && plane.dtype.bits == 8) {
            const int usual = encoding.scales == ScaleType::PowerOfTwo ? 120 : 20;
            bytes.random_(usual, usual + 6);
        } else {
            const at::Tensor numbers = bytes.view(toScalarType(plane.dtype));
            numbers.copy_(at::rand(numbers.sizes()) * 0.05 + 0.01);
        }
    }
    return matrix;
}

/// Those that have planes of scales, in each way that a kernel reads differently.
inline std::vector<Encoding> groupedEncodings() {
    using enum Codec;
    return {{.codec = Int8, .scales = ScaleType::Float32},
            {.codec = Codec::Float8,
             .dialect = Dialect::BlockFloat8,
             .scales = ScaleType::Float32,
             .groupOutputs = 16,
             .groupInputs = 16},
            {PackedIntegers, Dialect::CompressedTensors, ScaleType::BFloat16, 4, true, false, false, 1, 8},
            {PackedIntegers, Dialect::CompressedTensors, ScaleType::BFloat16, 8, false, true, false, 1, 32},
            {PackedFloat4, Dialect::CompressedTensors, ScaleType::PowerOfTwo, 0, false, false, false, 1, 32},
            {PackedFloat4, Dialect::ModelOpt, ScaleType::Float8, 0, false, false, true, 1, 16},
            {Table4, Dialect::Bitsandbytes, ScaleType::Float32, 0, false, false, false, 1, 64},
            {Gptq, Dialect::Gptq, ScaleType::Float16, 4, true, true, false, 1, 32},
            {Gptq, Dialect::GptqV2, ScaleType::Float16, 8, true, false, false, 1, 32},
            {Awq, Dialect::Awq, ScaleType::Float16, 4, true, false, false, 1, 32}};
}

}  // namespace layerlane::test
