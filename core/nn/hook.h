// Public header.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/nn/value.h"

namespace layerlane {

class Module;

/// Changes what a module does when it is called. Override the events that you need.
class Hook {
public:
    using Forward = std::function<Value(Arguments&)>;

    Hook() = default;
    virtual ~Hook() = default;
    Hook(const Hook&) = delete;
    Hook& operator=(const Hook&) = delete;

    /// If this throws, the hook is not attached, so it must leave the module as it found it.
    virtual void attached(Module& /*module*/) {}
    virtual void detached(Module& /*module*/) {}

    /// The module is about to be called, in the order of these notices, so its weights may be sent for.
    virtual void willBeCalled(Module& /*module*/) {}
    virtual void beforeForward(Module& /*module*/, Arguments& /*arguments*/) {}
    /// Stands in for the module's forward, which `next` runs. All hooks' beforeForward have run by then.
    virtual Value forward(Module& /*module*/, Arguments& arguments, const Forward& next) {
        return next(arguments);
    }
    virtual void afterForward(Module& /*module*/, Value& /*output*/) {}
    /// Called when the call throws after this hook's beforeForward began and before its afterForward ended.
    virtual void forwardFailed(Module& /*module*/) noexcept {}

    /// Whether the call runs without gradients.
    virtual bool disablesGradients() const { return false; }
    /// Its kind and options, for people.
    virtual std::string describe() const { return "Hook"; }
};

/// A hook that remembers something from call to call.
class StatefulHook : public Hook {
public:
    virtual void reset(Module& module) = 0;
};

/// Several hooks as one, run in the given order at every event. It serves one module.
class SequentialHook final : public StatefulHook {
public:
    explicit SequentialHook(std::vector<std::shared_ptr<Hook>> hooks) : hooks_(std::move(hooks)) {}

    const std::vector<std::shared_ptr<Hook>>& hooks() const { return hooks_; }

    void attached(Module& module) override;
    void detached(Module& module) override;
    void willBeCalled(Module& module) override;
    void beforeForward(Module& module, Arguments& arguments) override;
    Value forward(Module& module, Arguments& arguments, const Forward& next) override;
    void afterForward(Module& module, Value& output) override;
    void forwardFailed(Module& module) noexcept override;
    void reset(Module& module) override;
    bool disablesGradients() const override;
    std::string describe() const override;

private:
    /// The hooks of a call under way that have begun and not ended.
    struct OpenRange {
        size_t first = 0;
        size_t end = 0;
    };

    Value forwardFrom(size_t index, Module& module, Arguments& arguments, const Forward& last);

    std::vector<std::shared_ptr<Hook>> hooks_;
    std::vector<OpenRange> calls_;
};

}  // namespace layerlane
