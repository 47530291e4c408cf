#pragma once

#include <cstdint>

#include "core/device/memory.h"

namespace layerlane {

/// Makes LibTorch take CPU tensors from an allocator that counts them. Those made earlier are not counted.
void countHostMemory();

/// readMemory() for the CPU.
MemoryReading readHostMemory();
/// Returns to the system the freed blocks that the allocator keeps for reuse.
void releaseSpareHostMemory();

/// How CPU tensors made on this thread are counted.
enum class HostUse : uint8_t {
    /// Counted in the total, and as activations.
    Working,
    /// Counted in the total, but not as activations.
    SetAside,
    /// A simulated GPU's temporaries, which a real one would not keep in RAM.
    Uncounted,
};

/// Sets how this thread's new CPU tensors are counted, until it is destroyed.
class HostUseScope {
public:
    explicit HostUseScope(HostUse use);
    ~HostUseScope();
    HostUseScope(const HostUseScope&) = delete;
    HostUseScope& operator=(const HostUseScope&) = delete;

private:
    HostUse previous_;
};

}  // namespace layerlane
