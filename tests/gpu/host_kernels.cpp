// The kernels' own source, compiled for the CPU.

#include <cmath>

#include "tests/gpu/host_threads.h"
// After the functions that they call.
#include "core/kernels/cuda/source/kernels.h"

namespace layerlane::gpu {

template <typename Arguments>
void runKernelOnHost(const Variant& variant, const Arguments& arguments) {
    runKernel(variant, arguments);
}

template void runKernelOnHost(const Variant&, const AttentionArguments&);
template void runKernelOnHost(const Variant&, const ConvolutionArguments&);
template void runKernelOnHost(const Variant&, const ExpertInnerArguments&);
template void runKernelOnHost(const Variant&, const ExpertSumArguments&);
template void runKernelOnHost(const Variant&, const GatedProductArguments&);
template void runKernelOnHost(const Variant&, const GatingArguments&);
template void runKernelOnHost(const Variant&, const HeadsArguments&);
template void runKernelOnHost(const Variant&, const ProductArguments&);
template void runKernelOnHost(const Variant&, const RecurrenceArguments&);
template void runKernelOnHost(const Variant&, const RoutingArguments&);
template void runKernelOnHost(const Variant&, const WideningArguments&);

}  // namespace layerlane::gpu
