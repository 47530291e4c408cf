#include "core/graph/program_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/limits.h"
#include "core/graph/input_sizes.h"
#include "core/graph/operator_traits.h"
#include "core/graph/signature_names.h"

namespace layerlane {
namespace {

using OperandKind = Operand::Kind;
constexpr int64_t anyInteger = std::numeric_limits<int64_t>::min();
constexpr int64_t stridedLayout = 7;

/// The schema's unions are objects with one member.
JsonView chosenMember(const JsonView& view) {
    std::vector<JsonView> members = view.members();
    if (members.size() != 1) view.expect("an object with one member");
    return members.front();
}

double readReal(const JsonView& view) {
    if (!view.json().is_string()) return view.number();
    const std::string text = view.text();
    if (text != "Infinity" && text != "-Infinity" && text != "NaN") view.expect("a number");
    return text == "NaN" ? NAN : text == "Infinity" ? HUGE_VAL : -HUGE_VAL;
}

/// The names of one graph or subgraph.
struct Scope {
    explicit Scope(const JsonView& view) : graph(view) {
        for (const JsonView& tensor : view["tensor_values"].members()) tensors.emplace(tensor.key(), tensor);
    }

    JsonView graph;
    std::unordered_map<std::string, JsonView> tensors;
    std::unordered_map<std::string, Operand> names;
    /// What its nodes inherit.
    GraphNode context;
    bool autocasts = false;
};

class ProgramReader {
public:
    ProgramReader(const JsonView& program, const std::string& source) : program_(program) {
        graph_.source = source;
    }

    Graph read() {
        const JsonView module = program_["graph_module"];
        Scope scope(module["graph"]);
        if (!scope.graph["nodes"]) scope.graph["nodes"].expect("a list of nodes");
        for (const JsonView& range : program_["range_constraints"].members()) {
            GraphSymbol& symbol = graph_.symbols[range.key()];
            symbol.least = std::clamp<int64_t>(range["min_val"].integerOr(0, anyInteger), 0, symbol.most);
            symbol.most =
                std::clamp(range["max_val"].integerOr(symbol.most, anyInteger), symbol.least, symbol.most);
        }
        for (const JsonView& spec : module["signature"]["input_specs"].elements())
            readInput(chosenMember(spec), scope);
        readNodes(scope);
        readOutputs(module, scope);
        for (const JsonView& guard : program_["guards_code"].elements())
            graph_.guards.push_back(guard.text());
        return std::move(graph_);
    }

private:
    void readInput(const JsonView& spec, Scope& scope) {
        const std::string& kind = spec.key();
        if (kind == "parameter") {
            addWeight(spec, "parameter_name", GraphWeight::Kind::Parameter, scope);
        } else if (kind == "buffer") {
            addWeight(
                spec, "buffer_name",
                spec["persistent"].flagOr(true) ? GraphWeight::Kind::Buffer : GraphWeight::Kind::Constant,
                scope);
        } else if (kind == "tensor_constant") {
            addWeight(spec, "tensor_constant_name", GraphWeight::Kind::Constant, scope);
        } else if (kind == "user_input") {
            const JsonView argument = chosenMember(spec["arg"]);
            const auto id = define(argument, scope).value();
            if (id && graph_.values[*id].isTensor) {
                graph_.inputs.push_back({argument["name"].text(), *id});
            } else if (id) {
                graph_.noteObstacle(
                    "It takes a number that may vary. Export it with that number in a tensor.");
            }
        } else if (kind != "constant_input") {
            graph_.noteObstacle(
                concat("It takes a ", inQuotes(kind), ", where Layerlane passes tensors only."));
        }
    }

    void addWeight(const JsonView& spec, const char* key, GraphWeight::Kind kind, Scope& scope) {
        GraphWeight weight{spec[key].text(), kind, defineTensor(spec["arg"], scope)};
        const GraphValue& value = graph_.values[weight.value];
        for (const SizeExpression& size : value.sizes) weight.shape.push_back(graph_.exampleSize(size));
        // Without its noughts too, since they would hide an overflow.
        std::vector<int64_t> padded = weight.shape;
        std::ranges::replace(padded, 0, 1);
        if (tensorBytes(value.dtype, padded).value_or(INT64_MAX) > checkpoint_limit::tensorBytes)
            spec.fail("is larger than any tensor.");
        weight.bytes = tensorBytes(value.dtype, weight.shape).value_or(0);
        if (!weightNames_.insert(weight.name).second) spec[key].fail("names a second weight alike.");
        weight.group = graph_.weights.size();
        graph_.weights.push_back(std::move(weight));
    }

    void readOutputs(const JsonView& module, Scope& scope) {
        std::vector<Operand> outputs;
        for (const JsonView& each : module["signature"]["output_specs"].elements()) {
            const JsonView spec = chosenMember(each);
            GraphNode user;
            if (spec.key() == "user_output") {
                outputs.push_back(readOperand(chosenMember(spec["arg"]), scope, user));
            } else if (spec.key() != "user_input_mutation") {
                graph_.noteObstacle(concat("It has a ", inQuotes(spec.key()),
                                           " among its outputs. Export it in eval mode, "
                                           "and with no state that a call changes."));
            }
        }
        const std::vector<JsonView> calls = module["module_call_graph"].elements();
        std::vector<std::string> names =
            namesOfLeaves(calls.empty() ? "" : calls.front()["signature"]["out_spec"].textOr(""));
        const bool areNamed =
            names.size() == outputs.size() && std::set(names.begin(), names.end()).size() == names.size();
        for (size_t index = 0; index < outputs.size(); ++index) {
            const auto id = outputs[index].value();
            if (id && graph_.values[*id].isTensor)
                graph_.outputs.push_back({areNamed ? names[index] : concat("output.", index), *id});
        }
        if (graph_.outputs.empty()) graph_.noteObstacle("It gives no tensor.");
    }

    SizeExpression readSize(const JsonView& view) {
        if (const JsonView number = view["as_int"])
            return SizeExpression(number.integer(0, SizeExpression::largest));
        const JsonView expression = view["as_expr"];
        const std::string text = expression["expr_str"].text();
        if (const auto known = sizes_.find(text); known != sizes_.end()) return known->second;
        const JsonView hint = expression["hint"]["as_int"];
        // One that cannot be followed is taken to stay as it was in the example.
        const SizeExpression size = SizeExpression::parse(text).value_or(
            SizeExpression(hint.integerOr(1, 0, SizeExpression::largest)));
        std::map<std::string, int64_t> examples;
        for (const std::string& name : size.symbols()) {
            if (const auto example = graph_.symbols[name].example) examples[name] = *example;
        }
        if (hint && solveSize(size, hint.integer(0, SizeExpression::largest), examples)) {
            for (const auto& [name, example] : examples) graph_.symbols[name].example = example;
        }
        return sizes_.emplace(text, size).first->second;
    }

    ValueId addValue(GraphValue value) {
        graph_.values.push_back(std::move(value));
        return graph_.values.size() - 1;
    }

    GraphValue describeTensor(const JsonView& argument, const Scope& scope) {
        const auto found = scope.tensors.find(argument["name"].text());
        if (found == scope.tensors.end()) argument["name"].expect("a tensor that the graph describes");
        const JsonView& meta = found->second;
        GraphValue value{true, readScalarType(meta["dtype"])};
        for (const JsonView& size : meta["sizes"].elements()) value.sizes.push_back(readSize(size));
        if (value.sizes.size() > checkpoint_limit::dimensions) meta["sizes"].expect("shorter");
        if (meta["layout"].integerOr(stridedLayout) != stridedLayout)
            graph_.noteObstacle("It has sparse tensors. Export it with dense ones.");

        const std::vector<JsonView> strides = meta["strides"].elements();
        double expected = 1;
        for (size_t axis = std::min(strides.size(), value.sizes.size()); axis-- > 0;) {
            const auto size = static_cast<double>(graph_.exampleSize(value.sizes[axis]));
            if (size != 1 && static_cast<double>(graph_.exampleSize(readSize(strides[axis]))) != expected)
                value.isContiguous = false;
            expected *= size;
        }
        return value;
    }

    ValueId defineTensor(const JsonView& argument, Scope& scope) {
        const ValueId id = addValue(describeTensor(argument, scope));
        scope.names[argument["name"].text()] = Operand::of(id);
        return id;
    }

    /// Makes new values for the names in a result or an input. Constants come out as nothing.
    Operand define(const JsonView& argument, Scope& scope) {
        const std::string& kind = argument.key();
        if (kind == "as_tensor") return Operand::of(defineTensor(argument, scope));
        if (kind == "as_optional_tensor") return define(chosenMember(argument), scope);
        if (kind == "as_tensors" || kind == "as_optional_tensors") {
            Operand list{OperandKind::List};
            for (const JsonView& item : argument.elements())
                list.items.push_back(kind == "as_tensors" ? Operand::of(defineTensor(item, scope))
                                                          : define(chosenMember(item), scope));
            return list;
        }
        if (!kind.starts_with("as_sym_") || !argument.json().contains("as_name")) return {};
        return scope.names[argument["as_name"].text()] = Operand::of(addValue({}));
    }

    static Operand lookUp(const JsonView& name, const Scope& scope) {
        const auto found = scope.names.find(name.text());
        if (found == scope.names.end()) name.expect("the name of an earlier result");
        return found->second;
    }

    /// `kind` is that of `argument`, or of the list's items that it is one of.
    Operand readOperand(const JsonView& argument, const std::string& kind, const Scope& scope,
                        GraphNode& node) {
        if (kind == "as_none") return {};
        if (kind == "as_tensor") return lookUp(argument["name"], scope);
        if (kind == "as_name") return lookUp(argument, scope);
        if (kind == "as_int") return {OperandKind::Integer, argument.integer(anyInteger)};
        if (kind == "as_float") return {OperandKind::Real, 0, readReal(argument)};
        if (kind == "as_complex")
            return {OperandKind::Complex, 0, readReal(argument["real"]), readReal(argument["imag"])};
        if (kind == "as_bool") return {OperandKind::Flag, argument.flag() ? 1 : 0};
        if (kind == "as_string") return {.kind = OperandKind::Text, .text = argument.text()};
        if (kind == "as_scalar_type")
            return {.kind = OperandKind::Type, .text = std::string(readScalarType(argument).name)};
        if (kind == "as_memory_format") return {OperandKind::MemoryFormat, argument.integer(1, 4)};
        if (kind == "as_layout" && argument.integer() == stridedLayout) return {OperandKind::Layout};
        if (kind == "as_device") return {OperandKind::Device};

        constexpr std::array unions{"as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor"};
        if (std::ranges::count(unions, kind) > 0) return readOperand(chosenMember(argument), scope, node);
        if (!kind.ends_with('s') || !argument.json().is_array()) {
            node.obstacle = concat("takes an argument of the kind ", inQuotes(kind));
            return {};
        }
        Operand list{OperandKind::List};
        for (const JsonView& item : argument.elements())
            list.items.push_back(readOperand(item, kind.substr(0, kind.size() - 1), scope, node));
        return list;
    }

    Operand readOperand(const JsonView& argument, const Scope& scope, GraphNode& node) {
        return readOperand(argument, argument.key(), scope, node);
    }

    std::optional<size_t> readStack(const JsonView& view) {
        const std::string text = view.textOr("");
        if (const auto known = stacks_.find(text); known != stacks_.end()) return known->second;
        std::vector<StackFrame> frames = parseModuleStack(text);
        if (frames.empty()) return std::nullopt;
        if (std::ssize(frames) > checkpoint_limit::nesting) view.expect("less deeply nested");
        if (frames.front().path.empty()) graph_.rootClass = frames.front().className;
        std::erase_if(frames, [](const StackFrame& frame) { return frame.path.empty(); });
        graph_.stacks.push_back(std::move(frames));
        return stacks_[text] = graph_.stacks.size() - 1;
    }

    void readNodes(Scope& scope) {
        for (const JsonView& view : scope.graph["nodes"].elements()) {
            GraphNode node = scope.context;
            node.target = view["target"].text();
            if (node.target.starts_with("torch.ops.")) node.target.erase(0, 10);
            if (const auto own = readStack(view["metadata"]["nn_module_stack"])) node.stack = own;
            // It would insist on the device that the model was exported on.
            if (node.operatorName() == "_assert_tensor_metadata") continue;

            std::vector<JsonView> subgraphs;
            for (const JsonView& input : view["inputs"].elements()) {
                const JsonView argument = chosenMember(input["arg"]);
                if (argument.key() == "as_graph") {
                    subgraphs.push_back(argument["graph"]);
                } else {
                    node.inputs.emplace_back(input["name"].text(), readOperand(argument, scope, node));
                }
            }
            makePortable(node);
            if (node.obstacle.empty() && layInline(node, subgraphs, view["outputs"], scope)) continue;
            for (const JsonView& output : view["outputs"].elements())
                node.outputs.push_back(define(chosenMember(output), scope));
            if (scope.autocasts) castInputs(node);
            graph_.nodes.push_back(std::move(node));
        }
    }

    /// Autocast goes by the kind of device. The results show what it did, and casts do the same on any.
    void castInputs(GraphNode& node) {
        const std::vector<ValueId> results = node.results();
        if (results.empty()) return;
        const DType wanted = graph_.values[results.front()].dtype;
        const std::vector<ValueId> reads = node.reads();
        for (const ValueId id : std::set(reads.begin(), reads.end())) {
            GraphValue cast = graph_.values[id];
            if (!autocastConverts(node, std::exchange(cast.dtype, wanted), wanted)) continue;
            const ValueId castId = addValue(std::move(cast));
            graph_.nodes.push_back(
                {.target = "aten.to.dtype",
                 .inputs = {{"self", Operand::of(id)},
                            {"dtype", {.kind = OperandKind::Type, .text = std::string(wanted.name)}}},
                 .outputs = {Operand::of(castId)},
                 .stack = node.stack,
                 .onlyIf = node.onlyIf});
            node.replaceRead(id, castId);
        }
    }

    /// False unless the node only wraps its subgraphs.
    bool layInline(const GraphNode& node, const std::vector<JsonView>& subgraphs, const JsonView& outputs,
                   Scope& scope) {
        const GraphNode context{.stack = node.stack, .onlyIf = node.onlyIf};
        std::vector<Operand> given;
        given.reserve(node.inputs.size());
        for (const auto& [name, operand] : node.inputs) given.push_back(operand);

        std::vector<Operand> results;
        if (node.target == "higher_order.wrap_with_set_grad_enabled" && subgraphs.size() == 1 &&
            !given.empty()) {
            results = readSubgraph(subgraphs[0], {given.begin() + 1, given.end()}, context, scope.autocasts);
        } else if (node.target == "higher_order.wrap_with_autocast" && subgraphs.size() == 1 &&
                   given.size() >= 4) {
            results = readSubgraph(subgraphs[0], {given.begin() + 4, given.end()}, context,
                                   scope.autocasts || given[2].integer != 0);
        } else if (node.target == "higher_order.cond" && subgraphs.size() == 2 && given.size() == 2) {
            results = readBranches(given[0], subgraphs, given[1].items, context, scope.autocasts);
        } else {
            return false;
        }

        std::vector<std::string> names;
        for (const JsonView& output : outputs.elements()) collectNames(chosenMember(output), names);
        if (names.size() != results.size() && !results.empty()) outputs.expect("as many as its subgraph has");
        for (size_t index = 0; index < results.size(); ++index) scope.names[names[index]] = results[index];
        return true;
    }

    static void collectNames(const JsonView& result, std::vector<std::string>& names) {
        if (result.json().is_array()) {
            for (const JsonView& item : result.elements()) collectNames(item, names);
        } else {
            names.push_back(result.json().is_object() ? result["name"].textOr(result["as_name"].textOr(""))
                                                      : "");
        }
    }

    std::vector<Operand> readSubgraph(const JsonView& view, const std::vector<Operand>& given,
                                      const GraphNode& context, bool autocasts) {
        Scope scope(view);
        scope.context = context;
        scope.autocasts = autocasts;
        std::vector<std::string> names;
        for (const JsonView& input : view["inputs"].elements()) collectNames(chosenMember(input), names);
        if (names.size() != given.size()) view["inputs"].expect("as many as it is given");
        for (size_t index = 0; index < names.size(); ++index) {
            if (given[index].kind == OperandKind::List) view["inputs"].expect("given no lists");
            scope.names[names[index]] = given[index];
        }
        readNodes(scope);
        std::vector<Operand> results;
        GraphNode user;
        for (const JsonView& output : view["outputs"].elements()) {
            results.push_back(readOperand(chosenMember(output), scope, user));
            if (results.back().kind == OperandKind::List) output.expect("a single result");
        }
        return results;
    }

    ValueId addNode(GraphNode node, GraphNode::Kind kind, const std::vector<Operand>& inputs,
                    GraphValue result) {
        node.kind = kind;
        node.target = "higher_order.cond";
        for (const Operand& input : inputs) node.inputs.emplace_back("", input);
        const ValueId id = addValue(std::move(result));
        node.outputs = {Operand::of(id)};
        graph_.nodes.push_back(std::move(node));
        return id;
    }

    /// Both branches go into the graph, each under its condition.
    std::vector<Operand> readBranches(const Operand& predicate, const std::vector<JsonView>& branches,
                                      const std::vector<Operand>& given, const GraphNode& context,
                                      bool autocasts) {
        std::array<std::vector<Operand>, 2> results;
        std::array<ValueId, 2> taken{};
        for (size_t side = 0; side < 2; ++side)
            taken.at(side) = addNode(context, GraphNode::Kind::Test,
                                     {predicate, {OperandKind::Flag, side == 0 ? 1 : 0}}, {});
        for (size_t side = 0; side < 2; ++side) {
            GraphNode inside = context;
            inside.onlyIf = taken.at(side);
            results.at(side) = readSubgraph(branches[side], given, inside, autocasts);
        }
        if (results[0].size() != results[1].size())
            branches[1]["outputs"].expect("as many as the other branch has");
        std::vector<Operand> chosen;
        for (size_t index = 0; index < results[0].size(); ++index) {
            const auto first = results[0][index].value();
            chosen.push_back(
                Operand::of(addNode(context, GraphNode::Kind::Choose,
                                    {Operand::of(taken[0]), results[0][index], results[1][index]},
                                    first ? graph_.values[*first] : GraphValue())));
        }
        return chosen;
    }

    const JsonView& program_;
    Graph graph_;
    std::set<std::string> weightNames_;
    std::unordered_map<std::string, SizeExpression> sizes_;
    std::unordered_map<std::string, size_t> stacks_;
};

}  // namespace

Graph readProgram(const JsonView& program, const std::string& source) {
    return ProgramReader(program, source).read();
}

DType readScalarType(const JsonView& number) {
    static const std::map<int64_t, std::string_view> names{
        {1, "uint8"},           {2, "int8"},           {3, "int16"},        {4, "int32"},
        {5, "int64"},           {6, "float16"},        {7, "float32"},      {8, "float64"},
        {10, "complex64"},      {11, "complex128"},    {12, "bool"},        {13, "bfloat16"},
        {28, "uint16"},         {29, "float8_e4m3fn"}, {30, "float8_e5m2"}, {31, "float8_e4m3fnuz"},
        {32, "float8_e5m2fnuz"}};
    const auto name = names.find(number.integer());
    const auto dtype = name != names.end() ? DType::named(name->second) : std::nullopt;
    if (!dtype) number.expect("the number of a type that Layerlane knows");
    return *dtype;
}

}  // namespace layerlane
