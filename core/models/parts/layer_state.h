#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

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

private:
    int64_t capacity_;
    int64_t chunkTokens_;
    const Placements* placements_;
    Pass pass_;
    int64_t length_ = 0;
    int64_t mark_ = 0;
    std::map<std::pair<const Module*, size_t>, std::unique_ptr<LayerState>> states_;
};

/// The states among the call's keywords, or null if there are none.
LayerStates* statesOf(const Arguments& arguments);

}  // namespace layerlane
