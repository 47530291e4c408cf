#include "core/graph/operator_traits.h"

#include <algorithm>
#include <array>

#include "core/base/strings.h"

namespace layerlane {
namespace {

bool hasTrueFlag(const GraphNode& node, std::string_view name) {
    return std::ranges::any_of(node.inputs, [&](const auto& input) {
        return input.first == name && input.second.kind == Operand::Kind::Flag && input.second.integer != 0;
    });
}

bool isAmong(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
}

bool isDropout(const GraphNode& node) {
    return isOperator(node, {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"});
}

}  // namespace

bool isOperator(const GraphNode& node, std::initializer_list<std::string_view> names) {
    return isAmong(node.operatorName(), names);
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
        isOperator(
            node,
            {"adjoint",      "alias",     "as_strided",   "atleast_1d",       "atleast_2d",   "atleast_3d",
             "broadcast_to", "chunk",     "conj",         "detach",           "diagonal",     "expand",
             "expand_as",    "hsplit",    "imag",         "lift_fresh",       "mH",           "mT",
             "moveaxis",     "movedim",   "narrow",       "numpy_T",          "permute",      "real",
             "select",       "slice",     "split",        "split_with_sizes", "squeeze",      "swapaxes",
             "swapdims",     "t",         "tensor_split", "transpose",        "unbind",       "unflatten",
             "unfold",       "unsqueeze", "view",         "view_as_complex",  "view_as_real", "vsplit"}))
        return Sharing::Always;
    if (isOperator(node, {"contiguous", "flatten", "ravel", "reshape", "reshape_as"}))
        return input.isContiguous ? Sharing::Always : Sharing::Maybe;
    if (isOperator(node, {"to", "type_as"})) {
        const bool copies = input.dtype != graph.values[results.front()].dtype || hasTrueFlag(node, "copy");
        return copies ? Sharing::Never : Sharing::Always;
    }
    return isDropout(node) && !isInTraining(node) ? Sharing::Always : Sharing::Never;
}

bool isInTraining(const GraphNode& node) {
    return isDropout(node) && hasTrueFlag(node, "train") && node.inputs.size() > 1 &&
           node.inputs[1].second.real > 0;
}

bool autocastConverts(const GraphNode& node, const DType& input, const DType& result) {
    if (!input.isComputeType() || !result.isComputeType() || input == result) return false;
    if (result.bits == 32) return !writesInPlace(node) && !isOperator(node, {"to", "_to_copy", "type_as"});
    return node.operatorName().starts_with("conv") ||
           isOperator(node, {"addbmm", "addmm", "addmv", "baddbmm", "bmm", "einsum", "gru_cell",
                             "linalg_vecdot", "linear", "lstm", "lstm_cell", "matmul", "mm", "mv", "prelu",
                             "scaled_dot_product_attention"});
}

bool isTensorArithmetic(std::string_view name) {
    // PyTorch's private operators trust their callers, so only those that exports are known to hold may run.
    if (name.starts_with('_') && !name.starts_with("__")) {
        return name.starts_with("_upsample_") ? name.find("backward") == std::string_view::npos
                                              : isAmong(name, {"_adaptive_avg_pool2d",
                                                               "_adaptive_avg_pool3d",
                                                               "_assert_async",
                                                               "_assert_scalar",
                                                               "_cdist_forward",
                                                               "_conj",
                                                               "_convolution",
                                                               "_fft_c2c",
                                                               "_fft_c2r",
                                                               "_fft_r2c",
                                                               "_grouped_mm",
                                                               "_int_mm",
                                                               "_is_all_true",
                                                               "_is_any_true",
                                                               "_local_scalar_dense",
                                                               "_log_softmax",
                                                               "_native_batch_norm_legit_no_training",
                                                               "_native_multi_head_attention",
                                                               "_pad_circular",
                                                               "_pdist_forward",
                                                               "_prelu_kernel",
                                                               "_safe_softmax",
                                                               "_shape_as_tensor",
                                                               "_softmax",
                                                               "_to_copy",
                                                               "_transformer_encoder_layer_fwd",
                                                               "_trilinear",
                                                               "_unique2",
                                                               "_weight_norm",
                                                               "_weight_norm_interface"});
    }
    const auto mentions = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    return std::ranges::none_of(
               std::array{"backward", "fbgemm", "file", "mkldnn", "quantize", "resize", "sparse"},
               mentions) &&
           !isAmong(name, {"as_strided_", "record_stream", "set", "set_", "set_data"});
}

void makePortable(GraphNode& node) {
    std::string& target = node.target;
    if (target == "aten.view.default" || target == "aten._unsafe_view.default") {
        target = "aten.reshape.default";
        if (node.inputs.size() == 2) node.inputs[1].first = "shape";
    }
    if (target == "aten.view_as.default") target = "aten.reshape_as.default";
    if (target == "aten._unsafe_index.Tensor") target = "aten.index.Tensor";
    if (target == "aten.transpose_.default") target = "aten.transpose.int";
    for (const char* name : {"detach", "squeeze", "t", "unsqueeze"}) {
        if (const std::string start = concat("aten.", name, "_."); target.starts_with(start))
            target = concat("aten.", name, ".", target.substr(start.size()));
    }
}

}  // namespace layerlane
