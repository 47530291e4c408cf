#include "core/models/parts/chain.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <span>
#include <utility>

#include "core/device/devices.h"

namespace layerlane {
namespace {

bool wantsKeywords(const Module* module) {
    const auto* part = dynamic_cast<const Composite*>(module);
    return part != nullptr && (part->takesKeywords() || part->role() == ModuleRole::List);
}

at::Tensor callPart(Module& module, at::Tensor hidden, const Arguments& arguments) {
    if (!wantsKeywords(&module)) return module(std::move(hidden));
    Arguments own{{}, arguments.keywords};
    own.positional.emplace_back(std::move(hidden));
    return module.call(std::move(own)).tensor();
}

at::Tensor callEach(const Composite& list, at::Tensor hidden, Arguments& arguments, size_t first = 0,
                    size_t end = SIZE_MAX) {
    const std::span elements(list.children());
    for (const auto& element : elements.first(std::min(end, elements.size())).subspan(first)) {
        // Keywords follow the hidden state, so that they cross to each device once rather than for each
        // block.
        for (auto& [name, value] : arguments.keywords.items)
            value.forEachTensor([&](at::Tensor& tensor) { tensor = moveTensor(tensor, hidden.device()); });
        hidden = callPart(*element, hidden, arguments);
    }
    return hidden;
}

void noteWorking(ModuleDemands& demands, int64_t size) {
    demands.cpuWorkingBytes = demands.gpuWorkingBytes = std::max(demands.cpuWorkingBytes, size);
}

}  // namespace

Step Step::aside(std::function<void(Arguments&)> work) {
    Step step(
        [work = std::move(work)](at::Tensor hidden, Arguments& arguments) {
            work(arguments);
            return hidden;
        },
        {.copies = 0});
    step.isAside_ = true;
    return step;
}

Step Step::calling(Module& module, Work work, Cost cost) {
    Step step(std::move(work), cost);
    step.module_ = &module;
    return step;
}

Step Step::sum(std::vector<Steps> branches) {
    Step step;
    step.branches_ = std::move(branches);
    return step;
}

Step Step::joinedBy(Steps steps, Module& module) {
    Step step = sum({std::move(steps)});
    step.module_ = &module;
    return step;
}

Step Step::addSecondInput() {
    return {[](const at::Tensor& hidden, Arguments& arguments) { return hidden + arguments.tensor(1); }, {}};
}

Step Step::addRows(Module& table, std::function<at::Tensor(const Arguments&)> indices) {
    return calling(table,
                   [&table, indices = std::move(indices)](const at::Tensor& hidden, Arguments& arguments) {
                       return hidden.add_(moveTensor(table(indices(arguments)), hidden.device()));
                   },
                   {});
}

Step Step::scale(double factor) {
    return {[factor](const at::Tensor& hidden, Arguments&) { return hidden.mul_(factor); }, {.copies = 0}};
}

at::Tensor Step::run(std::span<const Step> steps, at::Tensor hidden, Arguments& arguments) {
    for (const Step& step : steps) hidden = step.apply(std::move(hidden), arguments);
    return hidden;
}

at::Tensor Step::runPart(const Steps& steps, Arguments& arguments, BlockRun& part) {
    const auto blocks = std::ranges::find_if(steps, [](const Step& step) {
        return step.module_ != nullptr && step.module_->role() != ModuleRole::Plain;
    });
    const bool embeds = !part.hidden.defined();
    at::Tensor hidden = arguments.tensor(0);
    for (auto step = steps.begin(); step != blocks; ++step) {
        if (embeds || step->isAside_) hidden = step->apply(std::move(hidden), arguments);
    }
    if (blocks->module_->role() == ModuleRole::List) {
        arguments.keywords.set(keyword::blockRun, {});
        if (part.part != BlockPart::Whole) arguments.keywords.set(keyword::blockPart, Value::of(part.part));
        if (!embeds) hidden = std::exchange(part.hidden, {});
        hidden = callEach(dynamic_cast<const Composite&>(*blocks->module_), std::move(hidden), arguments,
                          part.first, part.end);
    } else {
        hidden = blocks->apply(std::move(hidden), arguments);
    }
    if (part.gives == BlockRun::Gives::Nothing) return at::empty({0});
    for (auto step = blocks + 1; part.gives == BlockRun::Gives::Logits && step != steps.end(); ++step)
        hidden = step->apply(std::move(hidden), arguments);
    return hidden;
}

at::Tensor Step::apply(at::Tensor hidden, Arguments& arguments) const {
    if (work_) return work_(std::move(hidden), arguments);
    if (!branches_.empty()) {
        at::Tensor total = run(branches_.front(), hidden, arguments);
        for (size_t branch = 1; branch < branches_.size(); ++branch)
            total = total + run(branches_[branch], hidden, arguments);
        return module_ != nullptr ? module_->call({{total, hidden}}).tensor() : total;
    }
    if (module_ == nullptr) return hidden;
    if (module_->role() == ModuleRole::List)
        return callEach(dynamic_cast<const Composite&>(*module_), std::move(hidden), arguments);
    return callPart(*module_, std::move(hidden), arguments);
}

bool Step::takeKeywords(const Steps& steps) {
    return std::ranges::any_of(steps, [](const Step& step) {
        return wantsKeywords(step.module_) || std::ranges::any_of(step.branches_, &takeKeywords);
    });
}

void Step::listCalls(const Steps& steps, std::vector<std::string>& names) {
    for (const Step& step : steps) {
        for (const Steps& branch : step.branches_) listCalls(branch, names);
        if (step.module_ != nullptr) names.push_back(step.module_->name());
    }
}

Step::Flow Step::account(const Steps& steps, Flow flow, int64_t held, ModuleDemands& demands) {
    for (const Step& step : steps) flow = step.account(flow, held, demands);
    return flow;
}

Step::Flow Step::account(Flow flow, int64_t held, ModuleDemands& demands) const {
    if (!branches_.empty()) {
        const Flow total = accountSum(flow, held, demands);
        return module_ != nullptr ? Step(module_).account(total, held + flow.owned, demands) : total;
    }
    if (module_ != nullptr) demands.heldBytes[module_->name()] = held + flow.owned;
    if (work_) {
        const int64_t output = cost_.outputBytes > 0 ? cost_.outputBytes : flow.bytes;
        noteWorking(demands, held + flow.owned + cost_.copies * output);
        ++demands.operators;
        return {output, output};
    }
    if (module_ == nullptr) return flow;
    const int64_t output = module_->demands().outputBytes;
    return {output, output};
}

Step::Flow Step::accountSum(Flow flow, int64_t held, ModuleDemands& demands) const {
    held += flow.owned;
    Flow total = account(branches_.front(), {flow.bytes, 0}, held, demands);
    for (size_t branch = 1; branch < branches_.size(); ++branch) {
        const Flow term = account(branches_[branch], {flow.bytes, 0}, held + total.owned, demands);
        noteWorking(demands, held + total.owned + term.owned + term.bytes);
        ++demands.operators;
        total = {term.bytes, term.bytes};
    }
    return total;
}

Chain& Chain::runs(Steps steps) {
    steps_ = std::move(steps);
    // In a block, only attention takes the keywords.
    const auto attention =
        std::ranges::find_if(steps_, [](const Step& step) { return Step::takeKeywords({step}); });
    firstHalf_ = std::min<size_t>(attention - steps_.begin() + 1, steps_.size());
    takesKeywords_ = takesKeywords_ || Step::takeKeywords(steps_);
    return *this;
}

Value Chain::forward(Arguments& arguments) {
    if (role() == ModuleRole::Pipeline) {
        if (const Value& part = arguments.keywords[keyword::blockRun]; !part.isNothing())
            return Step::runPart(steps_, arguments, *part.as<BlockRun*>());
    }
    std::span<const Step> steps(steps_);
    if (const Value& part = arguments.keywords[keyword::blockPart]; !part.isNothing()) {
        steps = part.as<BlockPart>() == BlockPart::FirstHalf ? steps.first(firstHalf_)
                                                             : steps.subspan(firstHalf_);
        arguments.keywords.set(keyword::blockPart, {});
    }
    return Step::run(steps, arguments.tensor(0), arguments);
}

ModuleDemands Chain::demands() const {
    ModuleDemands own{.inputBytes = std::max(inputBytes_, movedBytes_), .calls = calls()};
    own.outputBytes = Step::account(steps_, {inputBytes_, 0}, 0, own).bytes;
    own.launches = own.operators - 1;
    own.callOrder = callOrder();
    if (firstHalf_ < steps_.size())
        Step::listCalls({steps_.begin(), steps_.begin() + static_cast<ptrdiff_t>(firstHalf_)}, own.firstHalf);
    return own;
}

std::vector<std::string> Chain::callOrder() const {
    std::vector<std::string> called;
    Step::listCalls(steps_, called);
    const auto positionOf = [&](const std::string& name) {
        return std::ranges::find(children(), name, [](const auto& child) { return child->name(); });
    };
    if (std::ranges::is_sorted(called, {}, positionOf)) called.clear();
    return called;
}

void Stack::attendsTo(int64_t positions, int64_t width) {
    own_.sourcePositions = positions;
    own_.sourceBytes = bytes(width);
}

ModuleDemands Stack::demands() const {
    ModuleDemands own = own_;
    own.calls = calls();
    own.callOrder = callOrder();
    return own;
}

}  // namespace layerlane
