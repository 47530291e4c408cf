// Public header.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace layerlane {

/// While it exists, modules constructed on this thread put their tensors on its device.
class BuildScope {
public:
    enum class Buffers : uint8_t { Real, Empty };

    explicit BuildScope(c10::Device device) : BuildScope(device, device) {}
    /// Parameters get shapes alone, and cost no memory.
    static BuildScope empty(Buffers buffers = Buffers::Real) {
        return {c10::kMeta, buffers == Buffers::Empty ? c10::Device(c10::kMeta) : bufferDevice()};
    }

    ~BuildScope() { current_ = outer_; }
    BuildScope(const BuildScope&) = delete;
    BuildScope& operator=(const BuildScope&) = delete;

    static c10::Device parameterDevice() { return current_ != nullptr ? current_->parameters_ : c10::kCPU; }
    static c10::Device bufferDevice() { return current_ != nullptr ? current_->buffers_ : c10::kCPU; }

private:
    BuildScope(c10::Device parameters, c10::Device buffers)
        : parameters_(parameters), buffers_(buffers), outer_(current_) {
        current_ = this;
    }

    static inline thread_local const BuildScope* current_ = nullptr;
    c10::Device parameters_;
    c10::Device buffers_;
    const BuildScope* outer_;
};

}  // namespace layerlane
