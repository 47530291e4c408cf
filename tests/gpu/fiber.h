#pragma once

#include <cstddef>

#ifdef _WIN32
#include <windows.h>
#else
#include <ucontext.h>

#include <vector>
#endif

namespace layerlane::gpu {

/// A stack on which a function runs until it hands over to another. The function must never return.
class Fiber {
public:
    static constexpr size_t stackBytes = size_t{128} << 10;

    Fiber(const Fiber&) = delete;
    Fiber& operator=(const Fiber&) = delete;

#ifdef _WIN32
    /// Stands for the thread's own stack.
    Fiber() : handle_(::ConvertThreadToFiber(nullptr)) {}
    explicit Fiber(void (*body)())
        : handle_(::CreateFiber(
              stackBytes, [](void* own) { reinterpret_cast<void (*)()>(own)(); },
              reinterpret_cast<void*>(body))) {}

    void handOverTo(Fiber& other) { ::SwitchToFiber(other.handle_); }

private:
    void* handle_;
#else
    /// Stands for the thread's own stack.
    Fiber() = default;
    explicit Fiber(void (*body)()) : stack_(stackBytes) {
        ::getcontext(&context_);
        context_.uc_stack.ss_sp = stack_.data();
        context_.uc_stack.ss_size = stack_.size();
        ::makecontext(&context_, body, 0);
        // AddressSanitizer would otherwise forget the bounds of the stack's variables at every switch.
        context_.uc_stack = {};
    }

    void handOverTo(Fiber& other) { ::swapcontext(&context_, &other.context_); }

private:
    ucontext_t context_{};
    std::vector<std::byte> stack_;
#endif
};

}  // namespace layerlane::gpu
