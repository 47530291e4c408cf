#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace layerlane {

/// A known token, which is node 0, and guesses at those that follow it. The nodes are in depth-first order,
/// so when one is reached, the latest node at each lesser depth is its ancestor.
class TokenTree {
public:
    static constexpr int noNode = -1;

    explicit TokenTree(int64_t known) : tokens_{known}, parents_{noNode}, depths_{0} {}

    /// Gives the new node. `parent` must be the last node, or an ancestor of that.
    int add(int parent, int64_t token) {
        tokens_.push_back(token);
        parents_.push_back(parent);
        depths_.push_back(depths_.at(parent) + 1);
        return size() - 1;
    }

    int size() const { return static_cast<int>(tokens_.size()); }
    const std::vector<int64_t>& tokens() const { return tokens_; }
    const std::vector<int64_t>& depths() const { return depths_; }
    int parentOf(int node) const { return parents_.at(node); }

    std::optional<int> childOf(int node, int64_t token) const {
        for (int child = node + 1; child < size(); ++child) {
            if (parents_[child] == node && tokens_[child] == token) return child;
        }
        return std::nullopt;
    }

    /// The nodes from the root down to `node`; empty for noNode.
    std::vector<int> pathTo(int node) const {
        std::vector<int> path;
        for (; node != noNode; node = parents_.at(node)) path.push_back(node);
        std::ranges::reverse(path);
        return path;
    }

private:
    std::vector<int64_t> tokens_;
    std::vector<int> parents_;
    std::vector<int64_t> depths_;
};

}  // namespace layerlane
