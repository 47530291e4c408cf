#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/models/parts/composite.h"
#include "core/plan/cost/prompt_route.h"

namespace layerlane {

class Step;
using Steps = std::vector<Step>;

/// The part of a decoder that one call is to run, so that a prompt's chunks can take turns in it.
struct BlockRun {
    /// Positions in the list of blocks.
    size_t first = 0;
    size_t end = SIZE_MAX;
    /// What an earlier call returned for these tokens, which this one takes. If it is undefined, the tokens
    /// are embedded.
    at::Tensor hidden;
    /// What the call returns. Only for the logits does it go on past the blocks, and nothing is an empty
    /// tensor.
    enum class Gives : uint8_t { Hidden, Logits, Nothing } gives = Gives::Logits;
    /// If it is one block, how much of that.
    BlockPart part = BlockPart::Whole;
};

/// One operation on the hidden state, such as calling a child or adding a residual. A module's forward and
/// its ModuleDemands are both derived from its list of steps, so the two cannot disagree. A step does not own
/// the modules that it calls.
class Step {
public:
    /// Takes the hidden state and the chain's arguments, and returns the new hidden state. It may change the
    /// keywords that later steps see.
    using Work = std::function<at::Tensor(at::Tensor hidden, Arguments& arguments)>;

    /// The memory that a Work takes.
    struct Cost {
        /// How many tensors of its output's size it allocates; 0 if it works in place.
        int64_t copies = 1;
        /// The size of its output for each token; 0 if that is the same as its input's.
        int64_t outputBytes = 0;
    };

    /// A step that calls the module, or each of its elements in turn if it is a list. With null, it does
    /// nothing.
    Step(Module* module) : module_(module) {}
    Step(Module& module) : module_(&module) {}
    /// A step that runs `work`.
    Step(Work work, Cost cost) : work_(std::move(work)), cost_(cost) {}

    /// A step that leaves the hidden state as it is, and only prepares the keywords for later ones.
    static Step aside(std::function<void(Arguments&)> work);
    /// A step whose `work` calls `module`, with other arguments than the hidden state alone.
    static Step calling(Module& module, Work work, Cost cost);
    /// Runs each branch on the same hidden state, and adds up the results. An empty branch gives its input.
    static Step sum(std::vector<Steps> branches);
    /// Computes x + steps(x).
    static Step residual(Steps steps) { return sum({{}, std::move(steps)}); }
    /// Computes module(steps(x), x), for families whose residual is added inside a child.
    static Step joinedBy(Steps steps, Module& module);
    /// For use inside such a child: adds the call's second argument to the hidden state.
    static Step addSecondInput();
    /// Looks up rows of the embedding `table`, and adds them to the hidden state in place. `indices` chooses
    /// the rows from the chain's arguments.
    static Step addRows(Module& table, std::function<at::Tensor(const Arguments&)> indices);
    /// Multiplies the hidden state by `factor`, in place.
    static Step scale(double factor);

    /// Applies the steps to `hidden` in order, and returns the result.
    static at::Tensor run(std::span<const Step> steps, at::Tensor hidden, Arguments& arguments);
    /// The same for a decoder's stack, of whose steps one is its list of blocks, or a stack that has that
    /// list.
    static at::Tensor runPart(const Steps& steps, Arguments& arguments, BlockRun& part);
    /// Whether any of the steps calls a module that needs the keywords.
    static bool takeKeywords(const Steps& steps);
    /// Appends to `names` the names of the modules that the steps call, in order.
    static void listCalls(const Steps& steps, std::vector<std::string>& names);

    /// The hidden state between two steps, in bytes for each token: its size, and how much of that this
    /// module allocated. `owned` is 0 while it is still the caller's input.
    struct Flow {
        int64_t bytes = 0;
        int64_t owned = 0;
    };
    /// The counterpart of run() for memory: records in `demands` what the steps hold, and returns the
    /// resulting Flow. `held` is the bytes for each token that the module holds besides, throughout these
    /// steps.
    static Flow account(const Steps& steps, Flow flow, int64_t held, ModuleDemands& demands);

private:
    Step() = default;
    at::Tensor apply(at::Tensor hidden, Arguments& arguments) const;
    Flow account(Flow flow, int64_t held, ModuleDemands& demands) const;
    Flow accountSum(Flow flow, int64_t held, ModuleDemands& demands) const;

    /// The module that the step calls, if any. If there is also `work_`, that makes the call.
    Module* module_ = nullptr;
    Work work_;
    Cost cost_;
    std::vector<Steps> branches_;
    bool isAside_ = false;
};

/// A module whose forward passes its first argument through a list of steps.
class Chain : public Composite {
public:
    /// `width` is the number of elements in each token of its input.
    Chain(Origin origin, int64_t width) : Composite(std::move(origin)), inputBytes_(bytes(width)) {}

    /// Sets the steps. Call it after all children have been added and set up.
    Chain& runs(Steps steps);

    bool takesKeywords() const override { return takesKeywords_; }
    void alwaysTakeKeywords() { takesKeywords_ = true; }
    /// Sets the bytes for each token that are copied when it runs on another device than its caller, if that
    /// is more than its first argument.
    void setInputBytes(int64_t size) { movedBytes_ = size; }
    ModuleDemands demands() const override;

protected:
    Chain(Origin origin, ModuleRole role) : Composite(std::move(origin), role) {}
    Value forward(Arguments& arguments) override;
    /// The names of the children in the order that the steps call them; empty if that is the order they were
    /// added in.
    std::vector<std::string> callOrder() const;

private:
    int64_t inputBytes_ = 0;
    int64_t movedBytes_ = 0;
    Steps steps_;
    /// How many of them make up a block's first half; all, if it has no second.
    size_t firstHalf_ = 0;
    bool takesKeywords_ = false;
};

/// A chain of whole layers. Its hidden state goes straight from one layer's device to the next, without
/// returning to the stack's own.
class Stack : public Chain {
public:
    explicit Stack(Origin origin, ModuleRole role = ModuleRole::Pipeline) : Chain(std::move(origin), role) {
        alwaysTakeKeywords();
    }

    /// Declares that its input is a hidden state with `width` elements for each token.
    void takes(int64_t width) { own_.inputBytes = bytes(width); }
    /// Declares that it holds `size` more bytes for each token during that child's call, on the device that
    /// is working.
    void holds(const Module& child, int64_t size) { own_.heldBytes[child.name()] += size; }
    /// See ModuleDemands::linksBlocks.
    void linksBlocks() { own_.linksBlocks = true; }
    /// Declares that it is a decoder that attends to an encoder's output of that many positions and that
    /// width; see ModuleDemands::sourcePositions.
    void attendsTo(int64_t positions, int64_t width);
    ModuleDemands demands() const override;

private:
    ModuleDemands own_;
};

}  // namespace layerlane
