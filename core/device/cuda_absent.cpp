#include "core/device/gpu_backend.h"

namespace layerlane {

GpuBackend* cudaGpus() {
    return nullptr;
}

}  // namespace layerlane
