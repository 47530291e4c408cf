#include "core/nn/module.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/device/out_of_memory.h"
#include "core/nn/build_scope.h"

namespace layerlane {
namespace {

template <typename Item>
Item& findByPath(const std::vector<Item*>& items, const std::string& path, const char* kind) {
    std::vector<std::string> paths;
    for (Item* item : items) {
        if (paths.emplace_back(item->path()) == path) return *item;
    }
    throw InputError(concat("There is no ", kind, " ", inQuotes(path), ". Did you mean ",
                            inQuotes(nearestName(path, paths)), "?"));
}

}  // namespace

Value Module::call(Arguments arguments) {
    try {
        return hooks_.call(arguments);
    } catch (const c10::Error& error) {
        throwIfOutOfMemory(error, path());
        throw;
    }
}

at::Tensor Module::operator()(at::Tensor input) {
    Arguments arguments;
    arguments.positional.emplace_back(std::move(input));
    return call(std::move(arguments)).tensor();
}

std::string Module::path() const {
    size_t length = 0;
    for (const Module* module = this; module->parent_ != nullptr; module = module->parent_)
        length += module->name_.size() + 1;
    std::string path(length > 0 ? length - 1 : 0, '.');
    for (const Module* module = this; module->parent_ != nullptr; module = module->parent_) {
        length -= module->name_.size() + 1;
        module->name_.copy(&path[length], module->name_.size());
    }
    return path;
}

std::vector<Weight*> Module::weights() const {
    std::vector<Weight*> own(weights_.size());
    std::ranges::transform(weights_, own.begin(), &std::unique_ptr<Weight>::get);
    return own;
}

std::vector<Module*> Module::subtree() {
    std::vector<Module*> modules;
    collect(modules);
    return modules;
}

void Module::collect(std::vector<Module*>& modules) {
    modules.push_back(this);
    for (const auto& child : children_) child->collect(modules);
}

Module& Module::module(const std::string& path) {
    return path.empty() ? *this : findByPath(subtree(), joinPath(this->path(), path), "module");
}

Weight& Module::weight(const std::string& path) {
    std::vector<Weight*> all;
    for (const Module* part : subtree()) std::ranges::copy(part->weights(), std::back_inserter(all));
    return findByPath(all, joinPath(this->path(), path), "weight");
}

void Module::dropShortcuts() const noexcept {
    for (const Module* module = this; module != nullptr; module = module->parent_) module->shortcut_.reset();
}

void Module::checkNewName(const std::string& name) const {
    const bool used = std::ranges::count(weights_, name, &Weight::name) +
                          std::ranges::count(children_, name, &Module::name_) >
                      0;
    if (used || name.empty() || name.find('.') != std::string::npos) {
        throw Error(concat("A ", className_, " cannot have a part called ", inQuotes(name),
                           ": names must be new, not empty, and without dots."));
    }
}

Module& Module::adopt(const std::string& name, std::unique_ptr<Module> child) {
    return adoptAt(children_.size(), name, std::move(child));
}

std::unique_ptr<Module> Module::release(size_t position) {
    dropShortcuts();
    std::unique_ptr<Module> child = std::move(children_.at(position));
    children_.erase(children_.begin() + static_cast<ptrdiff_t>(position));
    child->parent_ = nullptr;
    return child;
}

Module& Module::adoptAt(size_t position, const std::string& name, std::unique_ptr<Module> child) {
    checkNewName(name);
    dropShortcuts();
    child->name_ = name;
    child->parent_ = this;
    return **children_.insert(children_.begin() + static_cast<ptrdiff_t>(position), std::move(child));
}

Weight& Module::addParameter(const std::string& name, c10::IntArrayRef shape, at::ScalarType dtype,
                             const std::function<void(const at::Tensor&)>& initialise) {
    checkNewName(name);
    const c10::Device device = BuildScope::parameterDevice();
    // Filled on the CPU, so that a seed gives the same values on every device.
    at::Tensor tensor = at::empty(shape, at::dtype(dtype).device(device.is_meta() ? at::kMeta : at::kCPU));
    if (!device.is_meta()) {
        initialise(tensor);
        tensor = tensor.to(device);
    }
    return *weights_.emplace_back(std::make_unique<Weight>(*this, name, tensor, Weight::Kind::Parameter));
}

Weight& Module::addBuffer(const std::string& name, const at::Tensor& value, Weight::Kind kind) {
    checkNewName(name);
    return *weights_.emplace_back(
        std::make_unique<Weight>(*this, name, value.to(BuildScope::bufferDevice()), kind));
}

void removeHooks(Module& root) {
    for (Module* module : root.subtree()) module->hooks().clear();
}

void resetStatefulHooks(Module& root) {
    for (Module* module : root.subtree()) {
        for (const std::string& name : module->hooks().names()) {
            const auto stateful = std::dynamic_pointer_cast<StatefulHook>(module->hooks().get(name));
            if (stateful) stateful->reset(*module);
        }
    }
}

}  // namespace layerlane
