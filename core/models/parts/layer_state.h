#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "core/base/token_tree.h"
#include "core/nn/module.h"
#include "core/plan/cost/pass.h"
#include "core/plan/plan.h"

namespace layerlane {

/// What one module remembers from one pass to the next, such as its keys and values. The module makes it in
/// its first call, and states its size in its ModuleDemands. It moves when its module next calls for it
/// elsewhere.
class LayerState {
public:
    LayerState() = default;
    virtual ~LayerState() = default;
    LayerState(const LayerState&) = delete;
    LayerState& operator=(const LayerState&) = delete;

    virtual int64_t bytes() const = 0;
    /// Whether the next pass may start after the first `tokens`, forgetting any later ones. Starting from 0
    /// is always possible.
    virtual bool canRewindTo(int64_t /*tokens*/) const { return true; }
    /// Ends a round of guesses. Of the tokens that it has read since they began, it keeps only those at
    /// `path`, which are nodes of the tree that was checked, from its root down.
    virtual void keepGuesses(const std::vector<int>& /*path*/) {}

protected:
    /// Allocates memory that is not counted as activations.
    static at::Tensor allocate(c10::IntArrayRef shape, const at::TensorOptions& options);
    /// Replaces such a tensor with its copy on `device`, unless it is there already or undefined.
    static void move(at::Tensor& stored, c10::Device device);
    static int64_t bytesOf(const at::Tensor& stored) {
        return stored.defined() ? static_cast<int64_t>(stored.nbytes()) : 0;
    }
};

/// The states of all of a model's modules, for one batch of sequences.
class LayerStates {
public:
    /// A module that is left out keeps its cache where it runs, in the model's dtype.
    using Placements = std::map<const Module*, CachePlacement>;

    /// `capacity` is the most tokens in each sequence, and `chunkTokens` the most in a pass. `placements` may
    /// be null; otherwise it must outlive this, and may change between passes.
    LayerStates(int64_t capacity, int64_t chunkTokens, const Placements* placements = nullptr)
        : capacity_(capacity), chunkTokens_(chunkTokens), placements_(placements) {}

    /// Says which tokens the next call of the model has. `length` is that of the whole sequence, of which the
    /// pass may be an early chunk. Throws Error if that is past the capacity.
    void begin(const Pass& pass, int64_t length);
    const Pass& pass() const { return pass_; }
    int64_t length() const { return length_; }

    /// Until keepGuesses(), whatever is read is a guess that may have to be forgotten.
    void beginGuessing() { isGuessing_ = true; }
    bool isGuessing() const { return isGuessing_; }
    /// Like begin(), for a pass that has the nodes of `tree` after so many tokens. It replaces any guesses so
    /// far.
    void beginCheck(const TokenTree& tree, int64_t past);
    /// Null unless the pass is such a one.
    const TokenTree* tree() const { return tree_ ? &*tree_ : nullptr; }
    /// In such a pass, calls `step` for each node in turn, while pass() is that of its token alone.
    void forEachNode(c10::function_ref<void(int node)> step);
    /// The node that `step` is being called for, or TokenTree::noNode.
    int node() const { return node_; }
    /// See LayerState::keepGuesses(). `last` is the node at the end of the path, or TokenTree::noNode.
    void keepGuesses(int last);

    /// States that cannot forget their latest tokens keep a copy from when they had read so many.
    void setMark(int64_t tokens) { mark_ = tokens; }
    int64_t mark() const { return mark_; }

    int64_t capacity() const { return capacity_; }
    /// How many tokens a layer with this window (0 for none) needs room for.
    int64_t roomFor(int64_t window) const { return cacheRoom(capacity_, window, chunkTokens_); }
    CachePlacement placementOf(const Module& module) const;

    /// The module's state, which is made from `parameters` the first time. `number` tells several apart.
    template <typename State, typename... Parameters>
    State& of(const Module& module, size_t number, Parameters&&... parameters) {
        std::unique_ptr<LayerState>& state = states_[{&module, number}];
        if (!state) state = std::make_unique<State>(std::forward<Parameters>(parameters)...);
        return static_cast<State&>(*state);
    }

    bool canRewindTo(int64_t tokens) const;
    /// The bytes allocated for `module` itself, without its children.
    int64_t bytesOf(const Module& module) const;
    /// Makes that count the states of the model's draft too. They must outlive this.
    void countAlso(const LayerStates& draft) { draft_ = &draft; }

private:
    int64_t capacity_;
    int64_t chunkTokens_;
    const Placements* placements_;
    Pass pass_;
    int64_t length_ = 0;
    int64_t mark_ = 0;
    bool isGuessing_ = false;
    std::optional<TokenTree> tree_;
    int node_ = TokenTree::noNode;
    const LayerStates* draft_ = nullptr;
    std::map<std::pair<const Module*, size_t>, std::unique_ptr<LayerState>> states_;
};

/// The states among the call's keywords, or null if there are none.
LayerStates* statesOf(const Arguments& arguments);

/// The positions of the call's tokens if none is padding, as [1, tokens].
at::Tensor positionsOfPass(const Arguments& arguments, c10::Device device);

/// For work that depends on the tokens before it: calls `attend(first, count)` on the call's tokens, which
/// gives [batch, count, …], and joins the results. It gets them all at once, unless the pass checks guesses.
at::Tensor attendInSteps(const Arguments& arguments,
                         c10::function_ref<at::Tensor(int64_t first, int64_t count)> attend);
/// Those tokens of a tensor that has the call's along `axis`. An undefined one stays so.
inline at::Tensor someTokens(const at::Tensor& all, int64_t axis, int64_t first, int64_t count) {
    return all.defined() && count < all.size(axis) ? all.narrow(axis, first, count) : all;
}

}  // namespace layerlane
