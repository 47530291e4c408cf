#include "core/engine/check/seeded_graph.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <cmath>
#include <map>

#include "core/base/json.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/zip.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/nn/dtypes.h"

namespace layerlane::check {
namespace {

using Sizes = std::vector<int64_t>;
using NamedArguments = std::vector<std::pair<std::string, Json>>;

/// As the export schema numbers it.
int schemaNumberOf(at::ScalarType dtype) {
    const std::map<at::ScalarType, int> numbers{
        {at::kLong, 5}, {at::kHalf, 6}, {at::kFloat, 7}, {at::kBool, 12}, {at::kBFloat16, 13}};
    return numbers.at(dtype);
}

Json describeDense(const Sizes& sizes, at::ScalarType dtype) {
    const auto numbers = [](c10::IntArrayRef values) {
        Json list = Json::array();
        for (const int64_t value : values) list.push_back({{"as_int", value}});
        return list;
    };
    return {{"dtype", schemaNumberOf(dtype)},
            {"sizes", numbers(sizes)},
            {"strides", numbers(c10::contiguous_strides(sizes))},
            {"storage_offset", {{"as_int", 0}}}};
}

/// Collects a graph in the export schema. Its functions take and give operands, as that spells them.
class GraphWriter {
public:
    explicit GraphWriter(at::ScalarType dtype) : dtype_(dtype) {}

    /// Puts what follows into the module with this path, which is the root if it is empty.
    void enter(const std::string& path) { path_ = path; }

    Json input(const Sizes& sizes) {
        Json operand = define("picks", sizes, at::kLong);
        inputs_.push_back({{"user_input", {{"arg", operand}}}});
        return operand;
    }

    Json weight(const std::string& name, const Sizes& sizes) {
        const double bound = std::sqrt(3 / static_cast<double>(sizes.back()));
        const std::string path = concat(path_, ".", name);
        weights_.emplace_back(path, at::empty(sizes).uniform_(-bound, bound, random_).to(dtype_));
        Json operand = define(concat("weight_", weights_.size()), sizes, dtype_);
        inputs_.push_back({{"parameter", {{"arg", operand["as_tensor"]}, {"parameter_name", path}}}});
        return operand;
    }

    Json call(const std::string& name, const NamedArguments& arguments, const Sizes& sizes,
              std::optional<at::ScalarType> dtype = {}) {
        Json given = Json::array();
        for (const auto& [key, operand] : arguments) given.push_back({{"name", key}, {"arg", operand}});
        Json result = define(concat("node_", nodes_.size()), sizes, dtype.value_or(dtype_));
        const std::string stack =
            concat("root,,Seeded", path_.empty() ? "" : concat(";", path_, ",", path_, ",Layer"));
        nodes_.push_back({{"target", "torch.ops.aten." + name},
                          {"inputs", given},
                          {"outputs", Json::array({result})},
                          {"metadata", {{"nn_module_stack", stack}}}});
        return result;
    }

    void save(const Json& output, const std::filesystem::path& file) const {
        ZipWriter archive(file);
        const auto addJson = [&](const std::string& name, const Json& json) {
            archive.add("model/" + name, [&](AtomicFile& member) { member.write(dumpJson(json)); });
        };
        Json stored = Json::object();
        for (const auto& weight : weights_) {
            const at::Tensor& values = weight.second;
            archive.add("model/data/weights/" + weight.first,
                        [&](AtomicFile& member) { writeTensor(member, values); });
            stored[weight.first] = {{"path_name", weight.first},
                                    {"tensor_meta", describeDense(values.sizes().vec(), dtype_)}};
        }
        addJson("data/weights/model_weights_config.json", {{"config", stored}});
        addJson("data/constants/model_constants_config.json", {{"config", Json::object()}});
        const Json outputs = Json::array({Json{{"user_output", {{"arg", output}}}}});
        addJson("models/model.json",
                {{"schema_version", {{"major", 8}}},
                 {"graph_module",
                  {{"graph", {{"nodes", nodes_}, {"tensor_values", tensors_}}},
                   {"signature", {{"input_specs", inputs_}, {"output_specs", outputs}}}}}});
        archive.commit();
    }

private:
    Json define(const std::string& name, const Sizes& sizes, at::ScalarType dtype) {
        tensors_[name] = describeDense(sizes, dtype);
        return {{"as_tensor", {{"name", name}}}};
    }

    at::ScalarType dtype_;
    at::Generator random_ = at::detail::createCPUGenerator(1);
    std::string path_;
    Json inputs_ = Json::array();
    Json nodes_ = Json::array();
    Json tensors_ = Json::object();
    std::vector<std::pair<std::string, at::Tensor>> weights_;
};

constexpr int64_t graphHeadSize = 64;
constexpr int64_t graphHeads = 4;
constexpr int64_t graphWidth = graphHeads * graphHeadSize;

Json addLinear(GraphWriter& graph, const std::string& name, const Json& input, int64_t tokens,
               int64_t outputs) {
    return graph.call("linear.default",
                      {{"input", input}, {"weight", graph.weight(name, {outputs, graphWidth})}},
                      {1, tokens, outputs});
}

Json addAttentionBlock(GraphWriter& graph, const Json& hidden, const Json& mask, int64_t tokens) {
    const auto reshaped = [&](const Json& input, const Sizes& sizes) {
        return graph.call("reshape.default", {{"self", input}, {"shape", {{"as_ints", sizes}}}}, sizes);
    };
    const auto turned = [&](const Json& input, const Sizes& sizes) {
        return graph.call("transpose.int",
                          {{"self", input}, {"dim0", {{"as_int", 1}}}, {"dim1", {{"as_int", 2}}}}, sizes);
    };
    const auto projected = [&](const char* name, int64_t heads) {
        const Json flat = addLinear(graph, name, hidden, tokens, heads * graphHeadSize);
        return turned(reshaped(flat, {1, tokens, heads, graphHeadSize}), {1, heads, tokens, graphHeadSize});
    };
    const Json attended = graph.call("scaled_dot_product_attention.default",
                                     {{"query", projected("queries", graphHeads)},
                                      {"key", projected("keys", graphHeads / 2)},
                                      {"value", projected("values", graphHeads / 2)},
                                      {"attn_mask", mask},
                                      {"enable_gqa", {{"as_bool", true}}}},
                                     {1, graphHeads, tokens, graphHeadSize});
    const Sizes sizes{1, tokens, graphWidth};
    const Json joined = reshaped(turned(attended, {1, tokens, graphHeads, graphHeadSize}), sizes);
    return graph.call("add.Tensor",
                      {{"self", hidden}, {"other", addLinear(graph, "output", joined, tokens, graphWidth)}},
                      sizes);
}

}  // namespace

void writeSeededGraph(int64_t tokens, const std::string& dtype, const std::filesystem::path& file) {
    constexpr int blocks = 4;
    GraphWriter graph(toScalarType(DType::named(dtype).value_or(DType())));
    const Json picks = graph.input({1, tokens});
    const Sizes square{tokens, tokens};
    const Json all = graph.call(
        "ones.default",
        {{"size", {{"as_ints", square}}}, {"dtype", {{"as_scalar_type", schemaNumberOf(at::kBool)}}}}, square,
        at::kBool);
    const Json mask = graph.call("tril.default", {{"self", all}}, square, at::kBool);

    graph.enter("table");
    const Json table = graph.weight("weight", {graphInputLimit, graphWidth});
    Json hidden =
        graph.call("embedding.default", {{"weight", table}, {"indices", picks}}, {1, tokens, graphWidth});
    for (int block = 0; block < blocks; ++block) {
        graph.enter(concat("block", block));
        hidden = addAttentionBlock(graph, hidden, mask, tokens);
    }
    graph.enter("head");
    graph.save(addLinear(graph, "weight", hidden, tokens, graphWidth), file);
}

}  // namespace layerlane::check
