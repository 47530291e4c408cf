#include "core/nn/hook.h"

#include <algorithm>

#include "core/base/strings.h"

namespace layerlane {

void SequentialHook::attached(Module& module) {
    size_t done = 0;
    try {
        for (; done < hooks_.size(); ++done) hooks_[done]->attached(module);
    } catch (...) {
        while (done > 0) hooks_[--done]->detached(module);
        throw;
    }
}

void SequentialHook::detached(Module& module) {
    for (const auto& hook : hooks_) hook->detached(module);
}

void SequentialHook::willBeCalled(Module& module) {
    for (const auto& hook : hooks_) hook->willBeCalled(module);
}

bool SequentialHook::awaitsWeights() const {
    return std::ranges::any_of(hooks_, &Hook::awaitsWeights);
}

void SequentialHook::beforeForward(Module& module, Arguments& arguments) {
    calls_.emplace_back();
    for (const auto& hook : hooks_) {
        ++calls_.back().end;
        hook->beforeForward(module, arguments);
    }
}

Value SequentialHook::forward(Module& module, Arguments& arguments, const Forward& next) {
    return forwardFrom(0, module, arguments, next);
}

Value SequentialHook::forwardFrom(size_t index, Module& module, Arguments& arguments, const Forward& last) {
    if (index == hooks_.size()) return last(arguments);
    return hooks_[index]->forward(
        module, arguments, [&](Arguments& passed) { return forwardFrom(index + 1, module, passed, last); });
}

void SequentialHook::afterForward(Module& module, Value& output) {
    for (const auto& hook : hooks_) {
        hook->afterForward(module, output);
        ++calls_.back().first;
    }
    calls_.pop_back();
}

void SequentialHook::forwardFailed(Module& module) noexcept {
    for (size_t i = calls_.back().first; i < calls_.back().end; ++i) hooks_[i]->forwardFailed(module);
    calls_.pop_back();
}

void SequentialHook::reset(Module& module) {
    for (const auto& hook : hooks_) {
        if (auto* stateful = dynamic_cast<StatefulHook*>(hook.get())) stateful->reset(module);
    }
}

bool SequentialHook::mayBeSkipped(c10::Device gpu) const {
    return std::ranges::all_of(hooks_, [&](const auto& hook) { return hook->mayBeSkipped(gpu); });
}

bool SequentialHook::disablesGradients() const {
    return std::ranges::any_of(hooks_, &Hook::disablesGradients);
}

std::string SequentialHook::describe() const {
    std::vector<std::string> parts(hooks_.size());
    std::ranges::transform(hooks_, parts.begin(), &Hook::describe);
    return concat("SequentialHook(", join(parts, ", "), ")");
}

}  // namespace layerlane
