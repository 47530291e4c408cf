#include "core/graph/operator_traits.h"

#include <algorithm>

#include "core/base/strings.h"

namespace layerlane {
namespace {

bool hasTrueFlag(const GraphNode& node, std::string_view name) {
    return std::ranges::any_of(node.inputs, [&](const auto& input) {
        return input.first == name && input.second.kind == Operand::Kind::Flag && input.second.integer != 0;
    });
}

}  // namespace

bool isOperator(const GraphNode& node, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, node.operatorName()) != names.end();
}

bool writesInPlace(const GraphNode& node) {
    const std::string_view name = node.operatorName();
    return name.ends_with("__") ? name.starts_with("__i") : name.ends_with('_');
}

Sharing sharingOf(const GraphNode& node, const Graph& graph) {
    const auto base = node.input(0);
    const std::vector<ValueId> results = node.results();
    if (!base || results.empty() || !graph.values[*base].isTensor || !graph.values[results.front()].isTensor)
        return Sharing::Never;
    const GraphValue& input = graph.values[*base];
    if (writesInPlace(node) ||
        isOperator(node, {"adjoint", "alias", "as_strided", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_to",
                          "chunk", "conj", "detach", "diagonal", "expand", "expand_as", "hsplit", "imag", "lift_fresh",
                          "mH", "mT", "moveaxis", "movedim", "narrow", "numpy_T", "permute", "real", "select", "slice",
                          "split", "split_with_sizes", "squeeze", "swapaxes", "swapdims", "t", "tensor_split",
                          "transpose", "unbind", "unflatten", "unfold", "unsqueeze", "view", "view_as_complex",
                          "view_as_real", "vsplit"}))
        return Sharing::Always;
    if (isOperator(node, {"contiguous", "flatten", "ravel", "reshape", "reshape_as"}))
        return input.isContiguous ? Sharing::Always : Sharing::Maybe;
    if (isOperator(node, {"to", "type_as"})) {
        const bool copies = input.dtype != graph.values[results.front()].dtype || hasTrueFlag(node, "copy");
        return copies ? Sharing::Never : Sharing::Always;
    }
    const bool isDropout = isOperator(node, {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"});
    return isDropout && !hasTrueFlag(node, "train") ? Sharing::Always : Sharing::Never;
}

std::string portableTarget(const std::string& target) {
    if (target == "aten.view.default" || target == "aten._unsafe_view.default") return "aten.reshape.default";
    if (target == "aten.view_as.default") return "aten.reshape_as.default";
    if (target == "aten._unsafe_index.Tensor") return "aten.index.Tensor";
    if (target == "aten.transpose_.default") return "aten.transpose.int";
    for (const char* name : {"detach", "squeeze", "t", "unsqueeze"}) {
        if (const std::string start = concat("aten.", name, "_."); target.starts_with(start))
            return concat("aten.", name, ".", target.substr(start.size()));
    }
    return target;
}

}  // namespace layerlane
