#include "core/base/platform/system.h"
#include "core/device/cuda/nvml.h"
#include "core/device/gpu_backend.h"

namespace layerlane::cuda {

RealGpus start() {
    const std::string reason =
        "This build of Layerlane has no CUDA. docs/gpus.md says which drivers and cards have a build that "
        "does.";
    if (environmentVariable("CUDA_VISIBLE_DEVICES") == "-1" || nvml::cards().empty())
        return {.whyNone = reason};
    return {.notice = reason};
}

}  // namespace layerlane::cuda
