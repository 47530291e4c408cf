#include "core/models/parts/layer_state.h"

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/device/memory.h"
#include "core/models/parts/composite.h"

namespace layerlane {

at::Tensor LayerState::allocate(c10::IntArrayRef shape, const at::TensorOptions& options) {
    at::Tensor tensor;
    setAside(options.device(), [&] { tensor = at::empty(shape, options); });
    return tensor;
}

void LayerState::move(at::Tensor& stored, c10::Device device) {
    if (!stored.defined() || stored.device() == device) return;
    const at::Tensor moved = allocate(stored.sizes(), stored.options().device(device));
    // Between two GPUs it goes by way of RAM, a head at a time.
    for (int64_t sequence = 0; sequence < stored.size(0); ++sequence) {
        for (int64_t head = 0; head < stored.size(1); ++head)
            moved[sequence][head].copy_(device.is_cpu() ? stored[sequence][head]
                                                        : moveTensor(stored[sequence][head], at::kCPU));
    }
    setAside(stored.device(), [&] { stored = moved; });
}

void LayerStates::begin(const Pass& pass, int64_t length) {
    if (length > capacity_) throw Error(concat("The cache has room for ", capacity_, " tokens only."));
    pass_ = pass;
    length_ = length;
}

void LayerStates::beginCheck(const TokenTree& tree, int64_t past) {
    begin({Phase::Generation, tree.size(), past, Pass::Logits::All},
          past + std::ranges::max(tree.depths()) + 1);
    isGuessing_ = true;
    tree_ = tree;
}

void LayerStates::forEachNode(c10::function_ref<void(int)> step) {
    const Pass whole = pass_;
    const auto restore = c10::make_scope_exit([&] {
        pass_ = whole;
        node_ = TokenTree::noNode;
    });
    for (node_ = 0; node_ < whole.tokens; ++node_) {
        pass_ = {Phase::Generation, 1, whole.past + tree()->depths()[node_]};
        step(node_);
    }
}

void LayerStates::keepGuesses(int last) {
    if (!isGuessing_) return;
    const std::vector<int> path = tree_ ? tree_->pathTo(last) : std::vector<int>();
    for (const auto& [owner, state] : states_) {
        if (state) state->keepGuesses(path);
    }
    isGuessing_ = false;
    tree_.reset();
}

CachePlacement LayerStates::placementOf(const Module& module) const {
    if (placements_ == nullptr) return {};
    const auto found = placements_->find(&module);
    return found != placements_->end() ? found->second : CachePlacement();
}

bool LayerStates::canRewindTo(int64_t tokens) const {
    return std::ranges::all_of(
        states_, [&](const auto& entry) { return !entry.second || entry.second->canRewindTo(tokens); });
}

int64_t LayerStates::bytesOf(const Module& module) const {
    int64_t bytes = draft_ != nullptr ? draft_->bytesOf(module) : 0;
    for (auto entry = states_.lower_bound({&module, 0});
         entry != states_.end() && entry->first.first == &module; ++entry)
        bytes += entry->second ? entry->second->bytes() : 0;
    return bytes;
}

LayerStates* statesOf(const Arguments& arguments) {
    const Value& states = arguments.keywords[keyword::cache];
    return states.isNothing() ? nullptr : states.as<LayerStates*>();
}

at::Tensor positionsOfPass(const Arguments& arguments, c10::Device device) {
    const LayerStates* states = statesOf(arguments);
    const int64_t past = states != nullptr ? states->pass().past : 0;
    if (states != nullptr && states->tree() != nullptr)
        return moveTensor(at::tensor(states->tree()->depths(), at::kLong).add_(past).unsqueeze(0), device);
    return at::arange(past, past + arguments.tensor(0).size(1), at::dtype(at::kLong).device(device))
        .unsqueeze(0);
}

at::Tensor attendInSteps(const Arguments& arguments, c10::function_ref<at::Tensor(int64_t, int64_t)> attend) {
    LayerStates* states = statesOf(arguments);
    const int64_t tokens = arguments.tensor(0).size(1);
    if (states == nullptr || states->tree() == nullptr) return attend(0, tokens);
    at::Tensor all;
    states->forEachNode([&](int node) {
        const at::Tensor own = attend(node, 1);
        if (!all.defined()) all = at::empty({1, tokens, own.size(2)}, own.options());
        all.narrow(1, node, 1).copy_(own);
    });
    return all;
}

}  // namespace layerlane
