#include "core/nn/hook_registry.h"

#include <c10/core/GradMode.h>

#include <algorithm>
#include <optional>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/module_path.h"
#include "core/nn/module.h"

namespace layerlane {

size_t HookRegistry::indexOf(const std::string& name) const {
    return static_cast<size_t>(std::ranges::find(*entries_, name, &Entry::name) - entries_->begin());
}

HookRegistry::Entries& HookRegistry::edit() {
    module_.dropShortcuts();
    entries_ = std::make_shared<Entries>(*entries_);
    return *entries_;
}

void HookRegistry::add(const std::string& name, std::shared_ptr<Hook> hook, Position position) {
    if (!hook) throw Error(concat("The hook ", inQuotes(name), " is null."));
    size_t index = indexOf(name);
    if (index < entries_->size()) {
        warn(
            concat("The hook ", inQuotes(name), " on ", describePath(module_.path()), " is being replaced."));
        remove(name);
    } else if (position == Position::First) {
        index = 0;
    }
    hook->attached(module_);
    Entries& entries = edit();
    entries.insert(entries.begin() + static_cast<ptrdiff_t>(std::min(index, entries.size())),
                   {name, std::move(hook)});
}

void HookRegistry::append(const std::string& name, std::shared_ptr<Hook> hook) {
    const std::shared_ptr<Hook> first = get(name);
    if (!first || !hook) {
        add(name, std::move(hook));
        return;
    }
    hook->attached(module_);
    const size_t index = indexOf(name);
    edit()[index].hook = std::make_shared<SequentialHook>(std::vector{first, std::move(hook)});
}

std::shared_ptr<Hook> HookRegistry::get(const std::string& name) const {
    const size_t index = indexOf(name);
    return index < entries_->size() ? (*entries_)[index].hook : nullptr;
}

void HookRegistry::remove(const std::string& name) {
    const std::shared_ptr<Hook> hook = get(name);
    if (!hook) {
        throw Error(concat("There is no hook ", inQuotes(name), " on ", describePath(module_.path()),
                           ". It has ", entries_->empty() ? "none" : join(names(), ", "), "."));
    }
    hook->detached(module_);
    std::erase_if(edit(), [&](const Entry& entry) { return entry.name == name; });
}

void HookRegistry::clear() {
    while (!entries_->empty()) remove(std::string(entries_->back().name));
}

bool HookRegistry::announceCall() const {
    for (const Entry& entry : *entries_) entry.hook->willBeCalled(module_);
    return std::ranges::any_of(*entries_, &Hook::awaitsWeights, &Entry::hook);
}

bool HookRegistry::mayBeSkipped(c10::Device gpu) const {
    return std::ranges::all_of(*entries_, [&](const Entry& entry) { return entry.hook->mayBeSkipped(gpu); });
}

std::vector<std::string> HookRegistry::names() const {
    std::vector<std::string> names;
    for (const Entry& entry : *entries_) names.push_back(entry.name);
    return names;
}

std::string HookRegistry::describe() const {
    std::string text;
    for (const Entry& entry : *entries_) text += concat(entry.name, ": ", entry.hook->describe(), "\n");
    return text;
}

Value HookRegistry::call(Arguments& arguments) const {
    const std::shared_ptr<const Entries> snapshot = entries_;
    const Entries& entries = *snapshot;
    std::optional<c10::NoGradGuard> withoutGradients;
    if (std::ranges::any_of(entries, &Hook::disablesGradients, &Entry::hook)) withoutGradients.emplace();

    size_t open = 0;
    try {
        while (open < entries.size()) entries[open++].hook->beforeForward(module_, arguments);
        Value output = forwardFrom(entries, 0, arguments);
        for (; open > 0; --open) entries[open - 1].hook->afterForward(module_, output);
        return output;
    } catch (...) {
        while (open > 0) entries[--open].hook->forwardFailed(module_);
        throw;
    }
}

Value HookRegistry::forwardFrom(const Entries& entries, size_t index, Arguments& arguments) const {
    if (index == entries.size()) return module_.forward(arguments);
    return entries[index].hook->forward(
        module_, arguments, [&](Arguments& passed) { return forwardFrom(entries, index + 1, passed); });
}

}  // namespace layerlane
