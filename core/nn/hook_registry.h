// Public header.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/nn/hook.h"

namespace layerlane {

/// A module's named hooks. They nest: the first is the first before the forward and the last after it.
class HookRegistry {
public:
    enum class Position : uint8_t { Last, First };

    explicit HookRegistry(Module& module) : module_(module) {}

    /// A hook already under that name is replaced in its place, with a warning.
    void add(const std::string& name, std::shared_ptr<Hook> hook, Position position = Position::Last);
    /// Joins `hook` to the one under that name, if there is one, as a SequentialHook.
    void append(const std::string& name, std::shared_ptr<Hook> hook);
    /// Null if there is none.
    std::shared_ptr<Hook> get(const std::string& name) const;
    /// Throws Error if there is none.
    void remove(const std::string& name);
    void clear();

    /// Tells each hook that the module will be called.
    void announceCall() const;

    std::vector<std::string> names() const;
    /// One line for each hook.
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
    /// Copied when changed, so that a call under way keeps the hooks that it began with.
    std::shared_ptr<Entries> entries_ = std::make_shared<Entries>();
};

}  // namespace layerlane
