#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/models/parts/composite.h"
#include "core/plan/model/fused_joint.h"

namespace layerlane {

/// Linears of one parent that all take the same input, which fusing joins into one.
class SharedInput {
public:
    SharedInput() = default;
    SharedInput(Composite& parent, std::vector<Module*> parts, std::string joinedName);
    /// One that is joined in the checkpoint already, and so stays.
    SharedInput(Module& joined, std::vector<int64_t> widths) : joined_(&joined), widths_(std::move(widths)) {}

    /// Null while they are apart.
    Module* joined() const { return joined_; }
    Module& part(size_t index) const { return *parts_.at(index); }
    /// The joined one's output, as a view for each part.
    std::vector<at::Tensor> split(const at::Tensor& output) const {
        return output.split_with_sizes(widths_, -1);
    }

    bool canJoin() const;
    bool isFused() const { return !positions_.empty(); }
    FusedJoint joint() const;
    /// Neither leaves any hook on what it replaces. Loaded weights are copied, and others stay unloaded.
    void join();
    void separate();

private:
    Composite* parent_ = nullptr;
    std::vector<Module*> parts_;
    std::string joinedName_;
    Module* joined_ = nullptr;
    std::vector<int64_t> widths_;
    /// While they are joined: the parts, empty, and where each was among its parent's children.
    std::vector<std::pair<size_t, std::unique_ptr<Module>>> positions_;
};

/// A module with Linears that fusing may join.
class HasSharedInput : public Composite {
public:
    SharedInput& sharedInput() { return shared_; }

protected:
    using Composite::Composite;
    const SharedInput& shared() const { return shared_; }

private:
    SharedInput shared_;
};

}  // namespace layerlane
