// Public header.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/nn/hook.h"

namespace layerlane {

/// The hooks of one module, each under a name. They nest: beforeForward() runs from the first hook to the
/// last, and afterForward() from the last to the first. A change made during a call applies from the next
/// call.
class HookRegistry {
public:
    enum class Position : uint8_t { Last, First };

    explicit HookRegistry(Module& module) : module_(module) {}

    /// Attaches `hook` at that end of the list. If the name is in use, the old hook is removed with a
    /// warning, and the new one takes its position. Throws Error if `hook` is null, and passes on whatever
    /// Hook::attached() throws.
    void add(const std::string& name, std::shared_ptr<Hook> hook, Position position = Position::Last);
    /// Like add(), but if the name is in use, keeps that hook and runs `hook` after it, as a SequentialHook.
    void append(const std::string& name, std::shared_ptr<Hook> hook);
    /// The hook of that name, or null if there is none.
    std::shared_ptr<Hook> get(const std::string& name) const;
    /// Detaches the hook of that name. Throws Error if there is none.
    void remove(const std::string& name);
    /// Detaches all hooks, the last first.
    void clear();

    /// Calls Hook::willBeCalled() on each hook. A mixture of experts uses it once its router has chosen.
    /// Gives whether any of them awaits weights.
    bool announceCall() const;
    /// Whether Hook::mayBeSkipped() holds for each hook.
    bool mayBeSkipped(c10::Device gpu) const;

    /// The hooks' names, from first to last.
    std::vector<std::string> names() const;
    /// One line for each hook, with its name and Hook::describe().
    std::string describe() const;

private:
    friend class Module;

    struct Entry {
        std::string name;
        std::shared_ptr<Hook> hook;
    };
    using Entries = std::vector<Entry>;

    Value call(Arguments& arguments) const;
    Value forwardFrom(const Entries& entries, size_t index, Arguments& arguments) const;
    size_t indexOf(const std::string& name) const;
    Entries& edit();

    Module& module_;
    /// Copied on every change, so that a call in progress keeps the hooks that it began with.
    std::shared_ptr<Entries> entries_ = std::make_shared<Entries>();
};

}  // namespace layerlane
