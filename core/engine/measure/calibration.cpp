#include "core/engine/measure/calibration.h"

#include <ATen/Parallel.h>

#include <chrono>

#include "core/base/log.h"
#include "core/base/platform/json_file.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/memory.h"
#include "core/device/out_of_memory.h"
#include "core/engine/measure/rate_probes.h"
#include "core/kernels/cpu/threads.h"

namespace layerlane {
namespace {

constexpr std::chrono::days rateLifetime(30);

/// A file for each piece of hardware, so that processes which measure at once cannot lose each other's work.
class StoredRates {
public:
    explicit StoredRates(const std::string& hardware)
        : hardware_(concat(LAYERLANE_VERSION, ", ", hardware)) {}

    std::optional<Rates> load() const {
        try {
            if (std::filesystem::file_time_type::clock::now() - std::filesystem::last_write_time(file()) >
                rateLifetime)
                return std::nullopt;
            const Json json = readJsonFile(file());
            const JsonView view(json, utf8(file()));
            return view["hardware"].text() == hardware_ ? std::optional(Rates::fromJson(view["rates"]))
                                                        : std::nullopt;
        } catch (const std::runtime_error&) {
            return std::nullopt;
        }
    }

    void save(const Rates& rates, std::chrono::hours lifetime) const {
        createFolder(file().parent_path());
        writeTextFile(file(), dumpJson({{"hardware", hardware_}, {"rates", rates.toJson()}}, 2) + "\n");
        std::filesystem::last_write_time(
            file(), std::filesystem::last_write_time(file()) - (rateLifetime - lifetime));
    }

private:
    std::filesystem::path file() const {
        return ownCacheFolder() / "rates" / concat(std::hash<std::string>()(hardware_), ".json");
    }

    std::string hardware_;
};

/// Home folders are shared between computers, so the processor is part of every name.
std::string hardwareOf(const MachineLane& lane, const Machine& computer,
                       const std::vector<TensorLocation>& tensors) {
    const std::string& processor = computer.find(Lane::cpu())->hardware;
    if (lane.lane.isDisk()) return concat(processor, ", volume ", tensors.front().file->volume());
    return lane.lane.isCpu() ? processor : concat(processor, ", ", lane.lane.label(), ", ", lane.hardware);
}

bool hasRoom(const Machine& budgets, Lane device, int64_t bytes) {
    return budgets.find(device) != nullptr && budgets.find(device)->budget >= bytes + 64 * mebibyte;
}

bool canMeasure(Lane lane, const Machine& budgets, const std::vector<TensorLocation>& tensors) {
    if (lane.isGpu() && budgets.isSimulated()) return false;
    if (!lane.isDisk())
        return hasRoom(budgets, lane, probeBytes) && hasRoom(budgets, Lane::cpu(), probeBytes);
    int64_t bytes = 0;
    for (const TensorLocation& tensor : tensors) bytes += tensor.bytes;
    return bytes >= smallestProbedCheckpoint && hasRoom(budgets, Lane::cpu(), 0);
}

}  // namespace

void calibrate(Machine& computer, const Machine& budgets, const std::vector<TensorLocation>& tensors,
               Measure measure, const Progress& progress) {
    for (MachineLane& lane : computer.lanes) {
        if (lane.lane.isDisk()) lane.rates = Rates::typicalDisk();
        if (lane.lane.isDisk() && tensors.empty()) continue;
        const StoredRates stored(hardwareOf(lane, computer, tensors));
        const auto known = stored.load();
        if (known) lane.rates = *known;
        if (measure == Measure::Never || (known && measure == Measure::WhatIsMissing) ||
            !canMeasure(lane.lane, budgets, tensors))
            continue;

        progress.report(concat("Measuring the speed of ", lane.lane.isGpu()   ? lane.lane.label()
                                                          : lane.lane.isCpu() ? "the CPU"
                                                                              : "the disk"),
                        0, 0);
        try {
            lane.rates = lane.lane.isDisk() ? measureDisk(tensors, hasRoom(budgets, Lane::cpu(), probeBytes))
                                            : measureDevice(lane.lane);
            // Rates that were measured beside busy programs do not hold for long.
            stored.save(lane.rates,
                        threadsInUse() < at::get_num_threads() ? std::chrono::hours(1) : rateLifetime);
        } catch (const std::exception& error) {
            warn(concat(lane.lane.label(), "'s speed could not be measured and kept: ", messageOf(error)));
        }
        releaseCachedMemory();
    }
}

}  // namespace layerlane
