#include "core/models/parts/shared_input.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/base/module_path.h"
#include "core/nn/build_scope.h"

namespace layerlane {

SharedInput::SharedInput(Composite& parent, std::vector<Module*> parts, std::string joinedName)
    : parent_(&parent), parts_(std::move(parts)), joinedName_(std::move(joinedName)) {
    for (const Module* each : parts_) widths_.push_back(each->weights().front()->peek().size(0));
}

bool SharedInput::canJoin() const {
    return joined_ == nullptr && parts_.size() > 1 && std::ranges::all_of(parts_, [&](Module* each) {
               // A Linear's children are an adapter's factors, which the joined one would lose.
               return each->className() == "Linear" && each->subtree().size() == 1 &&
                      each->weights().size() == parts_.front()->weights().size();
           });
}

FusedJoint SharedInput::joint() const {
    FusedJoint result{joinPath(parent_->path(), joinedName_)};
    for (const Module* each : parts_) result.parts.push_back(joinPath(parent_->path(), each->name()));
    return result;
}

void SharedInput::join() {
    const std::vector<Weight*> first = parts_.front()->weights();
    const BuildScope empty = BuildScope::empty();
    auto whole =
        std::make_unique<Renamed<Linear>>(std::string(fusedLinearClass), first.front()->peek().size(1),
                                          std::accumulate(widths_.begin(), widths_.end(), int64_t{0}),
                                          LinearOptions{first.size() > 1, parent_->dtype()});
    for (size_t slot = 0; slot < first.size(); ++slot) {
        std::vector<at::Tensor> pieces;
        for (const Module* each : parts_) {
            if (each->weights()[slot]->isLoaded()) pieces.push_back(each->weights()[slot]->get());
        }
        if (pieces.size() == parts_.size()) whole->weights()[slot]->set(at::cat(pieces));
    }
    // Last to first, so that the positions hold.
    for (size_t position = parent_->children().size(); position-- > 0;) {
        if (std::ranges::count(parts_, parent_->children()[position].get()) == 0) continue;
        const auto& released = positions_.emplace_back(position, parent_->release(position)).second;
        released->hooks().clear();
        for (Weight* weight : released->weights()) weight->unload();
    }
    joined_ = &parent_->adoptAt(positions_.back().first, joinedName_, std::move(whole));
}

void SharedInput::separate() {
    joined_->hooks().clear();
    const std::vector<Weight*> weights = joined_->weights();
    for (size_t slot = 0; slot < weights.size(); ++slot) {
        if (!weights[slot]->isLoaded()) continue;
        const std::vector<at::Tensor> pieces = weights[slot]->get().split_with_sizes(widths_);
        for (size_t index = 0; index < parts_.size(); ++index)
            parts_[index]->weights()[slot]->set(pieces[index].clone());
    }
    parent_->release(positions_.back().first);
    joined_ = nullptr;
    for (auto& [position, released] : std::views::reverse(positions_)) {
        const std::string name = released->name();
        parent_->adoptAt(position, name, std::move(released));
    }
    positions_.clear();
}

}  // namespace layerlane
