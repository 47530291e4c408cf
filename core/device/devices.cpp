#include "core/device/devices.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/cpu/Utils.h>

#include <atomic>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/device/activity.h"
#include "core/device/gpu_backend.h"
#include "core/device/peer_links.h"
#include "core/device/simulated/backend.h"

namespace layerlane {
namespace {

GpuBackend* simulation = nullptr;
std::atomic<GpuBackend*> lastUsedGpus = nullptr;

std::string processorName() {
    const auto capabilities = at::cpu::get_cpu_capabilities();
    const auto name = capabilities.find("cpu_name");
    return name != capabilities.end() && name->second.isString() ? name->second.toStringRef() : "CPU";
}

}  // namespace

const RealGpus& realGpus() {
    static const RealGpus started = [] {
        RealGpus gpus = cuda::start();
        if (!gpus.notice.empty()) warn(unusableGpuWarning + gpus.notice);
        return gpus;
    }();
    return started;
}

GpuBackend* gpusLastUsed() {
    return lastUsedGpus;
}

GpuBackend* currentGpus() {
    return simulation != nullptr ? simulation : cudaGpus();
}

Machine detectMachine() {
    Machine machine{.gpuNotice = realGpus().notice};
    if (const GpuBackend* cards = cudaGpus()) {
        for (int index = 0; index < cards->count(); ++index) machine.lanes.push_back(cards->describe(index));
    }
    const HostMemory memory = hostMemory();
    machine.lanes.push_back(MachineLane::cpu(memory.total, memory.available, at::get_num_threads()));
    machine.lanes.back().hardware =
        concat(processorName(), ", ", memory.total / gibibyte, " GiB, ", at::get_num_threads(), " threads");
    machine.lanes.push_back(MachineLane::disk());
    return machine;
}

int gpuCount() {
    return currentGpus() != nullptr ? currentGpus()->count() : 0;
}

void simulateGpus(const std::vector<int64_t>& capacities) {
    cudaGpus();  // Registering a device type makes LibTorch ask about the others.
    simulation = capacities.empty() ? nullptr : &simulated::start(capacities);
    forgetPeerLinks();
}

c10::Device deviceOf(Lane lane) {
    if (lane == Lane::cpu()) return c10::DeviceType::CPU;
    if (!lane.isGpu() || !lane.host().isHere() || lane.gpuIndex() < 0 || lane.gpuIndex() >= gpuCount()) {
        const Lane nearest = gpuCount() > 0 ? Lane::gpu(gpuCount() - 1) : Lane::cpu();
        throw InputError(
            concat(lane.label(), " is not a device of this machine. The nearest is ", nearest.label(), "."));
    }
    lastUsedGpus = currentGpus();
    return {currentGpus()->type(), static_cast<c10::DeviceIndex>(lane.gpuIndex())};
}

Lane laneOf(c10::Device device) {
    return device.is_cpu() ? Lane::cpu() : Lane::gpu(device.index());
}

Lane defaultComputeLane() {
    return gpuCount() > 0 ? Lane::gpu(0) : Lane::cpu();
}

at::Tensor moveTensor(const at::Tensor& tensor, c10::Device device) {
    if (!tensor.defined() || tensor.device() == device) return tensor;
    const c10::Device from = tensor.device();
    // Timed on the source's stream, so that waiting for its earlier work does not count as transfer.
    const ActivityScope transfer(Activity::Transfer, from.is_cpu() ? device : from);
    const bool betweenGpus = from.type() == device.type() && !from.is_cpu();
    return betweenGpus ? copyBetweenGpus(tensor, device) : tensor.to(device);
}

}  // namespace layerlane
