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

/// A node of a model: it owns weights and child modules, and runs its hooks when called. Derive from it, add
/// weights and children while constructing, and override forward(). Call a model from one thread at a time.
class Module {
public:
    explicit Module(std::string className, ModuleRole role = ModuleRole::Plain)
        : className_(std::move(className)), role_(role) {}
    virtual ~Module() = default;
    Module(const Module&) = delete;
    Module& operator=(const Module&) = delete;

    /// Runs the hooks and the forward.
    Value call(Arguments arguments);
    /// The same, for a module from one tensor to one tensor.
    at::Tensor operator()(at::Tensor input);

    const std::string& className() const { return className_; }
    ModuleRole role() const { return role_; }
    /// Among its parent's children.
    const std::string& name() const { return name_; }
    /// The dotted path from the root, which is "".
    std::string path() const;

    HookRegistry& hooks() { return hooks_; }
    const HookRegistry& hooks() const { return hooks_; }

    /// Its own weights.
    std::vector<Weight*> weights() const;
    /// It and all its descendants, parents first.
    std::vector<Module*> subtree();
    /// By path from this module. Both throw InputError, naming the nearest match.
    Module& module(const std::string& path);
    Weight& weight(const std::string& path);

    /// For the planner.
    virtual ModuleDemands demands() const { return {}; }

protected:
    virtual Value forward(Arguments& arguments) = 0;

    template <typename Child, typename... Parameters>
    Child& add(const std::string& name, Parameters&&... parameters) {
        auto child = std::make_unique<Child>(std::forward<Parameters>(parameters)...);
        Child& added = *child;
        adopt(name, std::move(child));
        return added;
    }
    Module& adopt(const std::string& name, std::unique_ptr<Module> child);
    /// Puts `child` before the child at that position.
    Module& adoptAt(size_t position, const std::string& name, std::unique_ptr<Module> child);
    std::unique_ptr<Module> release(size_t position);

    /// `initialise` fills the new tensor, unless the module is built empty.
    Weight& addParameter(const std::string& name, c10::IntArrayRef shape, at::ScalarType dtype,
                         const std::function<void(const at::Tensor&)>& initialise);
    Weight& addBuffer(const std::string& name, const at::Tensor& value,
                      Weight::Kind kind = Weight::Kind::Buffer);

    const std::vector<std::unique_ptr<Module>>& children() const { return children_; }

private:
    friend class HookRegistry;

    void checkNewName(const std::string& name) const;
    void collect(std::vector<Module*>& modules);

    std::string className_;
    ModuleRole role_;
    std::string name_;
    const Module* parent_ = nullptr;
    std::vector<std::unique_ptr<Weight>> weights_;
    std::vector<std::unique_ptr<Module>> children_;
    HookRegistry hooks_{*this};
};

/// Removes every hook of the module and its descendants.
void removeHooks(Module& root);

/// Resets every StatefulHook of the module and its descendants.
void resetStatefulHooks(Module& root);

}  // namespace layerlane
