#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/checkpoint/tensor_index.h"
#include "core/nn/layers.h"

namespace layerlane {

/// Which of a model's Linears its checkpoint holds in 8 bits, and how.
class Quantisation {
public:
    Quantisation() = default;
    /// Throws NotBuiltIn for any method but bitsandbytes' 8-bit and block-scaled FP8. The checkpoint's
    /// tensors decide which modules are quantised, or without them the config. `onlyForSizes` also admits
    /// ModelOpt's FP8 and NVFP4, whose modules then have the right tensors but cannot be called.
    Quantisation(const JsonView& config, std::shared_ptr<const TensorIndex> stored,
                 bool onlyForSizes = false);

    /// "bitsandbytes 8-bit", "block-scaled FP8", "ModelOpt FP8", "ModelOpt NVFP4", or nothing.
    std::string name() const;

    bool covers(const std::string& path) const;
    std::unique_ptr<Module> makeLinear(const std::string& path, int64_t inputs, int64_t outputs,
                                       LinearOptions options) const;

private:
    enum class Method : uint8_t { None, Int8, Float8, ModelOptFloat8, ModelOptFloat4 };

    void readModelOpt(const JsonView& settings);
    const TensorLocation* findTensor(const std::string& path, const char* name) const;

    Method method_ = Method::None;
    struct {
        int64_t rows = 128;
        int64_t columns = 128;
    } blocks_;
    std::vector<std::string> skipped_;
    std::shared_ptr<const TensorIndex> stored_;
};

}  // namespace layerlane
