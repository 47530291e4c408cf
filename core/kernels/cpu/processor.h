#pragma once

#include <ATen/cpu/Utils.h>

#include <string>

namespace layerlane {

/// Whether this processor has a feature, by LibTorch's name for it, such as "avx512_bf16". It is slow to ask.
inline bool processorHas(const std::string& feature) {
    const auto features = at::cpu::get_cpu_capabilities();
    const auto found = features.find(feature);
    return found != features.end() && found->second.isBool() && found->second.toBool();
}

}  // namespace layerlane
