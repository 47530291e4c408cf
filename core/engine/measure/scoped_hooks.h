#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/progress.h"
#include "core/nn/module.h"

namespace layerlane {

/// Hooks of one name, outside all others, that come off when this goes.
class ScopedHooks {
public:
    explicit ScopedHooks(std::string name) : name_(std::move(name)) {}
    ~ScopedHooks() {
        for (Module* module : modules_) module->hooks().remove(name_);
    }
    ScopedHooks(const ScopedHooks&) = delete;
    ScopedHooks& operator=(const ScopedHooks&) = delete;

    void add(Module& module, std::shared_ptr<Hook> hook) {
        module.hooks().add(name_, std::move(hook), HookRegistry::Position::First);
        modules_.push_back(&module);
    }

private:
    std::string name_;
    std::vector<Module*> modules_;
};

/// Makes each module of a model throw Cancelled once a stop is asked for.
class Cancellation {
public:
    Cancellation(Module& model, const Progress& progress) {
        const auto hook = std::make_shared<Check>(progress);
        for (Module* module : model.subtree()) hooks_.add(*module, hook);
    }

private:
    class Check final : public Hook {
    public:
        explicit Check(Progress progress) : progress_(std::move(progress)) {}
        void beforeForward(Module& /*module*/, Arguments& /*arguments*/) override {
            progress_.throwIfStopped();
        }
        bool mayBeSkipped(c10::Device /*gpu*/) const override { return true; }
        std::string describe() const override { return "Cancellation"; }

    private:
        Progress progress_;
    };

    ScopedHooks hooks_{"cancellation"};
};

}  // namespace layerlane
