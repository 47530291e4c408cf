// Public header.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace layerlane {

/// Chooses the device for the weights of modules that are constructed on this thread while it exists. Scopes
/// nest, and the innermost one applies. Without any, weights are made on the CPU.
class BuildScope {
public:
    /// Whether buffers get values when a model is built empty.
    enum class Buffers : uint8_t { Real, Empty };

    /// Puts both parameters and buffers on `device`.
    explicit BuildScope(c10::Device device) : BuildScope(device, device) {}
    /// Builds modules "empty": their parameters have a shape and a dtype, but no values, and take no memory
    /// until a checkpoint is loaded.
    static BuildScope empty(Buffers buffers = Buffers::Real) {
        return {c10::kMeta, buffers == Buffers::Empty ? c10::Device(c10::kMeta) : bufferDevice()};
    }

    ~BuildScope() { current_ = outer_; }
    BuildScope(const BuildScope&) = delete;
    BuildScope& operator=(const BuildScope&) = delete;

    /// Where this thread's new parameters and buffers go at the moment.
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
