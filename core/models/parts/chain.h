#pragma once

#include <functional>
#include <vector>

#include "core/models/parts/composite.h"

namespace layerlane {

class Step;
using Steps = std::vector<Step>;

/// One thing that is done to the hidden state. A step both computes and says what memory that takes, so a
/// family that is written in steps cannot disagree with its fit.
class Step {
public:
    /// It may change the keywords for the steps after it.
    using Work = std::function<at::Tensor(at::Tensor hidden, Arguments& arguments)>;

    struct Cost {
        /// Tensors of the hidden state's size that it makes.
        int64_t copies = 1;
        /// For each token, if it is not the hidden state's.
        int64_t outputBytes = 0;
    };

    /// Calls the module, or each element of a list. Null does nothing.
    Step(Module* module) : module_(module) {}
    Step(Module& module) : module_(&module) {}
    Step(Work work, Cost cost) : work_(std::move(work)), cost_(cost) {}

    /// Adds up what the branches make of the hidden state. An empty one gives it as it is.
    static Step sum(std::vector<Steps> branches);
    static Step residual(Steps steps) { return sum({{}, std::move(steps)}); }
    /// Calls `module` on what the steps give, and on what they were given.
    static Step joinedBy(Steps steps, Module& module);
    /// In such a module: adds its second argument.
    static Step addSecondInput();
    /// Adds the rows of `table` that `indices` finds in the chain's arguments.
    static Step addRows(Module& table, std::function<at::Tensor(const Arguments&)> indices);
    static Step scale(double factor);

    static at::Tensor run(const Steps& steps, at::Tensor hidden, Arguments& arguments);
    static bool takeKeywords(const Steps& steps);
    /// The names of the modules that they call, in order.
    static void listCalls(const Steps& steps, std::vector<std::string>& names);

    /// A hidden state's size for each token, and how much of that its holder made itself.
    struct Flow {
        int64_t bytes = 0;
        int64_t owned = 0;
    };
    /// Adds to `demands`, given that `held` is held meanwhile.
    static Flow account(const Steps& steps, Flow flow, int64_t held, ModuleDemands& demands);

private:
    Step() = default;
    at::Tensor apply(at::Tensor hidden, Arguments& arguments) const;
    Flow account(Flow flow, int64_t held, ModuleDemands& demands) const;
    Flow accountSum(Flow flow, int64_t held, ModuleDemands& demands) const;

    /// With work, it is the work that calls it.
    Module* module_ = nullptr;
    Work work_;
    Cost cost_;
    std::vector<Steps> branches_;
};

/// Takes its first argument through some steps.
class Chain : public Composite {
public:
    /// `width` is that of its input.
    Chain(Origin origin, int64_t width) : Composite(std::move(origin)), inputBytes_(bytes(width)) {}

    /// Once its children are complete.
    Chain& runs(Steps steps);

    bool takesKeywords() const override { return takesKeywords_; }
    void alwaysTakeKeywords() { takesKeywords_ = true; }
    /// If it is not its input's size alone that crosses to its device.
    void setInputBytes(int64_t size) { movedBytes_ = size; }
    ModuleDemands demands() const override;

protected:
    Chain(Origin origin, ModuleRole role) : Composite(std::move(origin), role) {}
    Value forward(Arguments& arguments) override { return Step::run(steps_, arguments.tensor(0), arguments); }
    /// Empty if it is that of the children.
    std::vector<std::string> callOrder() const;

private:
    int64_t inputBytes_ = 0;
    int64_t movedBytes_ = 0;
    Steps steps_;
    bool takesKeywords_ = false;
};

/// A chain of whole layers, whose hidden state goes from device to device without coming back.
class Stack : public Chain {
public:
    explicit Stack(Origin origin, ModuleRole role = ModuleRole::Pipeline) : Chain(std::move(origin), role) {
        alwaysTakeKeywords();
    }

    /// If its input is a hidden state, that state's width.
    void takes(int64_t width) { own_.inputBytes = bytes(width); }
    /// What travels with the work during that child's call, for each token.
    void holds(const Module& child, int64_t size) { own_.heldBytes[child.name()] = size; }
    /// For a decoder: the encoder's output, as ModuleDemands describes it.
    void attendsTo(int64_t positions, int64_t width);
    ModuleDemands demands() const override;

private:
    ModuleDemands own_;
};

}  // namespace layerlane
