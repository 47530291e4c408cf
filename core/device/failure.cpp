#include "core/device/failure.h"

#include "core/base/strings.h"
#include "core/device/gpu_backend.h"
#include "core/device/out_of_memory.h"

namespace layerlane {

Failure describeFailure(const std::exception& error) {
    GpuBackend* gpus = gpusLastUsed();
    const std::string cause = gpus != nullptr ? gpus->fatalError() : "";
    if (cause.empty()) return {messageOf(error)};
    // A GPU reports late, so the error itself names whatever call came next, and would mislead.
    return {
        concat("The GPU met an error from which CUDA cannot recover: ", cause, ". ",
               cause.find("assert") != std::string::npos
                   ? "That usually means an index out of range; run the same input on the CPU to see which."
                   : "If it comes again, test the card with layerlane-cli check-gpu."),
        true};
}

}  // namespace layerlane
