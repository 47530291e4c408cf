#pragma once

#include <optional>
#include <vector>

#include "core/models/exported/operator.h"

namespace layerlane {

/// Looks at token ids and other indices before a node uses them. On a GPU, one that is out of range trips an
/// assertion in the kernel, after which the process can use no card again.
class IndexCheck {
public:
    /// A tensor of whole numbers, and what they count along.
    struct Use {
        ValueId indices = 0;
        ValueId table = 0;
        /// Nothing if they count through all of the table's elements.
        std::optional<int64_t> axis;
        bool countsFromEnd = false;
        /// How many values they may take, if the node says so itself.
        std::optional<int64_t> count;
        /// A value that a loss passes over.
        std::optional<int64_t> ignored;
    };

    /// The graph must outlive it.
    explicit IndexCheck(const Graph& graph);

    /// Throws InputError if that node is about to be given an index out of range.
    void require(size_t node, const GraphValues& values) const;

private:
    /// Nothing if the node is faulty in another way, which its operator will report.
    std::optional<int64_t> countOf(const Use& use, const GraphValues& values) const;

    const Graph& graph_;
    /// For each node.
    std::vector<std::vector<Use>> uses_;
};

}  // namespace layerlane
