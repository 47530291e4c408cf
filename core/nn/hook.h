// Public header.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/nn/value.h"

namespace layerlane {

class Module;

/// Code that runs around a module's forward, and may change its arguments, its output or the forward itself.
/// Override the events that you need, and add the hook to Module::hooks(). Events run on the thread that
/// calls the module.
class Hook {
public:
    /// The rest of a call: the later hooks' forward(), and then the module's own.
    using Forward = std::function<Value(Arguments&)>;

    Hook() = default;
    virtual ~Hook() = default;
    Hook(const Hook&) = delete;
    Hook& operator=(const Hook&) = delete;

    /// Called when the hook is added to a module. If it throws, the hook is not added and detached() is not
    /// called, so it must undo its own changes first.
    virtual void attached(Module& /*module*/) {}
    /// Called when the hook is removed. It is not called when the module is destroyed.
    virtual void detached(Module& /*module*/) {}

    /// Advance notice that the module is about to be called, so that its weights can be fetched early.
    /// Those that await weights are then called in the order of their notices. Most calls have no notice; see
    /// HookRegistry::announceCall().
    virtual void willBeCalled(Module& /*module*/) {}
    /// After that notice: whether the call will have to wait for weights from a slower lane.
    virtual bool awaitsWeights() const { return false; }
    /// Called before the forward. It may change the arguments.
    virtual void beforeForward(Module& /*module*/, Arguments& /*arguments*/) {}
    /// Wraps or replaces the module's forward, and returns the output. Call `next` to run the forward. Every
    /// hook's beforeForward() has already run.
    virtual Value forward(Module& /*module*/, Arguments& arguments, const Forward& next) {
        return next(arguments);
    }
    /// Called after the forward. It may change the output.
    virtual void afterForward(Module& /*module*/, Value& /*output*/) {}
    /// Called if the call throws after this hook's beforeForward() began and before its afterForward()
    /// returned. Release here whatever afterForward() would have released.
    virtual void forwardFailed(Module& /*module*/) noexcept {}

    /// Whether the module's parent may now do the module's work itself on that GPU, in a kernel that it
    /// shares with others. That happens only if all the hooks agree, and none of them then runs. A hook whose
    /// answer varies from call to call must give the same one for all the experts of a mixture.
    virtual bool mayBeSkipped(c10::Device /*gpu*/) const { return false; }
    /// If any of a module's hooks returns true, the whole call runs without gradients.
    virtual bool disablesGradients() const { return false; }
    /// The hook's kind and options as one line of text, for display.
    virtual std::string describe() const { return "Hook"; }
};

/// A hook that keeps state from one call to the next.
class StatefulHook : public Hook {
public:
    /// Forgets that state. resetStatefulHooks() calls it.
    virtual void reset(Module& module) = 0;
};

/// Several hooks that act as one. They run in the given order at every event, including afterForward(), where
/// separate hooks run in reverse. Attach each SequentialHook to one module only.
class SequentialHook final : public StatefulHook {
public:
    explicit SequentialHook(std::vector<std::shared_ptr<Hook>> hooks) : hooks_(std::move(hooks)) {}

    const std::vector<std::shared_ptr<Hook>>& hooks() const { return hooks_; }

    void attached(Module& module) override;
    void detached(Module& module) override;
    void willBeCalled(Module& module) override;
    bool awaitsWeights() const override;
    void beforeForward(Module& module, Arguments& arguments) override;
    Value forward(Module& module, Arguments& arguments, const Forward& next) override;
    void afterForward(Module& module, Value& output) override;
    void forwardFailed(Module& module) noexcept override;
    void reset(Module& module) override;
    bool mayBeSkipped(c10::Device gpu) const override;
    bool disablesGradients() const override;
    std::string describe() const override;

private:
    /// For one call in progress, the indices [first, end) of the hooks whose beforeForward() has begun and
    /// whose afterForward() has not returned.
    struct OpenRange {
        size_t first = 0;
        size_t end = 0;
    };

    Value forwardFrom(size_t index, Module& module, Arguments& arguments, const Forward& last);

    std::vector<std::shared_ptr<Hook>> hooks_;
    std::vector<OpenRange> calls_;
};

}  // namespace layerlane
