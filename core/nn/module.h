// Public header.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/nn/hook_registry.h"
#include "core/nn/value.h"
#include "core/nn/weight.h"
#include "core/plan/model/module_traits.h"

namespace layerlane {

/// A node in a model's tree. It owns its weights and its child modules, and runs its hooks when it is called.
/// To write one, derive from it, add weights and children in the constructor, and override forward(). Call a
/// model from one thread at a time.
class Module {
public:
    /// `className` is shown to users and matched with DispatchOptions::preloadClasses. `role` tells the
    /// dispatcher how the module uses its children.
    explicit Module(std::string className, ModuleRole role = ModuleRole::Plain)
        : className_(std::move(className)), role_(role) {}
    virtual ~Module() = default;
    Module(const Module&) = delete;
    Module& operator=(const Module&) = delete;

    /// Runs forward() inside the module's hooks, and returns the output. If a device runs out of memory,
    /// throws OutOfMemory with the module's path.
    Value call(Arguments arguments);
    /// Like call(), for a module that takes one tensor and returns one tensor.
    at::Tensor operator()(at::Tensor input);

    const std::string& className() const { return className_; }
    ModuleRole role() const { return role_; }
    /// The name that its parent gave it, such as "q_proj". It is empty for the root.
    const std::string& name() const { return name_; }
    /// The names from the root down to this module, joined by dots. The root's path is "".
    std::string path() const;

    HookRegistry& hooks() { return hooks_; }
    const HookRegistry& hooks() const { return hooks_; }

    /// The weights that this module owns directly, not those of its children, in the order that they were
    /// added.
    std::vector<Weight*> weights() const;
    /// This module and all its descendants, depth first, with each parent before its children.
    std::vector<Module*> subtree();
    /// The descendant at `path`, relative to this module; "" is the module itself. Throws InputError, which
    /// suggests the nearest path, if there is none.
    Module& module(const std::string& path);
    /// The same for a weight, as in "mlp.up_proj.weight".
    Weight& weight(const std::string& path);

    /// What one call needs in memory and work, from which a plan's fit and speed are predicted. The default
    /// declares nothing. It does not affect the module's output.
    virtual ModuleDemands demands() const { return {}; }

protected:
    /// Computes the output. Call children through call() or operator(), so that their hooks run.
    virtual Value forward(Arguments& arguments) = 0;

    /// Constructs a Child from `parameters`, and adds it as the last child. The reference is valid for as
    /// long as this module owns the child. Throws Error if `name` is empty, has a dot, or is already used by
    /// a child or a weight.
    template <typename Child, typename... Parameters>
    Child& add(const std::string& name, Parameters&&... parameters) {
        auto child = std::make_unique<Child>(std::forward<Parameters>(parameters)...);
        Child& added = *child;
        adopt(name, std::move(child));
        return added;
    }
    /// Like add(), for a child that has already been constructed.
    Module& adopt(const std::string& name, std::unique_ptr<Module> child);
    /// Like adopt(), but inserts `child` before the child at `position`.
    Module& adoptAt(size_t position, const std::string& name, std::unique_ptr<Module> child);
    /// Removes the child at `position`, and hands it to the caller.
    std::unique_ptr<Module> release(size_t position);

    /// Adds a parameter on the BuildScope's device. `initialise` fills a CPU tensor with its first values; it
    /// is not called if the module is built empty. `name` has the same rules as in add().
    Weight& addParameter(const std::string& name, c10::IntArrayRef shape, at::ScalarType dtype,
                         const std::function<void(const at::Tensor&)>& initialise);
    /// Adds a buffer, a tensor that is not trained, with `value` on the BuildScope's device.
    Weight& addBuffer(const std::string& name, const at::Tensor& value,
                      Weight::Kind kind = Weight::Kind::Buffer);

    const std::vector<std::unique_ptr<Module>>& children() const { return children_; }

    /// A place for something that the module works out from the weights and hooks in its subtree. It is
    /// emptied whenever any of those changes.
    std::shared_ptr<const void>& shortcut() const { return shortcut_; }

private:
    friend class HookRegistry;
    friend class Weight;

    /// Empties the shortcut() of this module and of its ancestors.
    void dropShortcuts() const noexcept;
    void checkNewName(const std::string& name) const;
    void collect(std::vector<Module*>& modules);

    std::string className_;
    ModuleRole role_;
    std::string name_;
    const Module* parent_ = nullptr;
    std::vector<std::unique_ptr<Weight>> weights_;
    std::vector<std::unique_ptr<Module>> children_;
    HookRegistry hooks_{*this};
    mutable std::shared_ptr<const void> shortcut_;
};

/// Removes every hook of the module and its descendants.
void removeHooks(Module& root);

/// Resets every StatefulHook of the module and its descendants.
void resetStatefulHooks(Module& root);

}  // namespace layerlane
