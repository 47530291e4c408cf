#pragma once

#include <cmath>
#include <cstdint>

namespace layerlane {

enum class Phase : uint8_t { Prompt, Generation };

/// Rounds a time in seconds to whole nanoseconds; the result is still in seconds. The clock gives no more,
/// and further digits would only clutter files.
inline double toNanoseconds(double seconds) {
    return std::round(seconds * 1e9) / 1e9;
}

/// Where a module's time goes, in seconds.
struct ModuleTimes {
    double compute = 0;
    /// Moving activations and weights between devices.
    double transfer = 0;
    /// Waiting for weights to be read.
    double disk = 0;
    /// Sending activations to another computer, and getting them back.
    double network = 0;

    double wait() const { return transfer + disk + network; }
    /// Whether so much of it is waiting that a faster disk would be felt.
    bool isHeldUpByDisk() const { return disk > 0.2 * total(); }
    double total() const { return compute + wait(); }

    ModuleTimes& operator+=(const ModuleTimes& other) {
        compute += other.compute;
        transfer += other.transfer;
        disk += other.disk;
        network += other.network;
        return *this;
    }

    ModuleTimes dividedBy(double count) const {
        return {compute / count, transfer / count, disk / count, network / count};
    }
};

}  // namespace layerlane
