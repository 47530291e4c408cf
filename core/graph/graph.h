#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint/tensor_index.h"
#include "core/plan/model/size_expression.h"

// What torch.export records of a model, with its subgraphs laid inline.
namespace layerlane {

/// A position in Graph::values. Each is made once, before it is used.
using ValueId = size_t;

struct GraphValue {
    /// Otherwise it is a number or a truth value.
    bool isTensor = false;
    DType dtype;
    std::vector<SizeExpression> sizes;
    /// As it was when it was exported.
    bool isContiguous = true;
};

struct Operand {
    enum class Kind : uint8_t {
        None,
        Value,
        Integer,
        Real,
        Complex,
        Flag,
        Text,
        Type,
        MemoryFormat,
        Layout,
        Device,
        List
    };

    Kind kind = Kind::None;
    /// A value's id too, and a memory format as the archive numbers them.
    int64_t integer = 0;
    double real = 0;
    double imaginary = 0;
    /// A type's name too.
    std::string text;
    std::vector<Operand> items;

    static Operand of(ValueId id) { return {Kind::Value, static_cast<int64_t>(id)}; }
    std::optional<ValueId> value() const {
        return kind == Kind::Value ? std::optional<ValueId>(integer) : std::nullopt;
    }
    void collectValues(std::vector<ValueId>& ids) const;
    void replace(ValueId old, ValueId fresh);
};

/// One call of one module.
struct StackFrame {
    /// Tells a module's calls apart.
    std::string key;
    std::string path;
    std::string className;
};

struct GraphNode {
    enum class Kind : uint8_t {
        Operator,
        /// Whether its first input's truth is that of its second.
        Test,
        /// Its second input if the first is true, else its third.
        Choose,
        /// Appends its second input to the cached tensor that its first numbers.
        ExtendCache,
    };

    Kind kind = Kind::Operator;
    /// "aten.add.Tensor" or "_operator.mul".
    std::string target;
    std::vector<std::pair<std::string, Operand>> inputs;
    std::vector<Operand> outputs;
    /// A position in Graph::stacks, unless the archive does not say.
    std::optional<size_t> stack;
    /// It is skipped unless this is true.
    std::optional<ValueId> onlyIf;
    /// Why it cannot run, as in "takes a custom object"; empty if nothing in the archive says so.
    std::string obstacle;

    /// "add"; empty unless it is one of ATen's.
    std::string_view operatorName() const;
    /// Nothing unless that input is one value.
    std::optional<ValueId> input(size_t position) const;
    std::vector<ValueId> reads() const;
    std::vector<ValueId> results() const;
    void replaceRead(ValueId old, ValueId fresh);
};

struct GraphWeight {
    /// Constants are what no checkpoint holds.
    enum class Kind : uint8_t { Parameter, Buffer, Constant };

    std::string name;
    Kind kind = Kind::Parameter;
    ValueId value = 0;
    std::vector<int64_t> shape;
    int64_t bytes = 0;
    /// Nothing while its values are nowhere.
    std::optional<TensorLocation> location;
    /// The same for weights that are tied.
    size_t group = 0;
};

struct NamedValue {
    std::string name;
    ValueId value = 0;
};

struct GraphSymbol {
    /// In the example that it was exported with; nothing if it depends on a tensor's contents.
    std::optional<int64_t> example;
    int64_t least = 0;
    int64_t most = SizeExpression::largest;
};

struct Graph {
    /// The archive's name, for messages.
    std::string source;
    std::vector<GraphValue> values;
    std::vector<GraphNode> nodes;
    /// Each is outermost first, without the root.
    std::vector<std::vector<StackFrame>> stacks;
    std::string rootClass = "Module";
    std::vector<GraphWeight> weights;
    std::vector<NamedValue> inputs;
    std::vector<NamedValue> outputs;
    /// A decoder's keys and values so far, of which nodes may ask only the sizes.
    std::vector<ValueId> cached;
    std::map<std::string, GraphSymbol> symbols;
    /// What export assumed of the inputs' sizes, as in "(L['ids'].size()[1] % 4) == 0".
    std::vector<std::string> guards;
    /// Export takes a size that may vary to be 2 or more, and records no guard where the model's Python tests
    /// for less. Each of these is a case in which the helper saw the graph agree with that Python, and holds
    /// the symbols that were 0 or 1.
    std::vector<std::map<std::string, int64_t>> checkedSmallSizes;
    /// Why it cannot run, whatever its nodes are; empty if it may.
    std::string obstacle;

    /// With the sizes that it was exported with.
    int64_t exampleSize(const SizeExpression& size) const;
    /// The path of the innermost module that the node is in.
    std::string moduleOf(const GraphNode& node) const;
    void noteObstacle(const std::string& sentence) {
        if (obstacle.empty()) obstacle = sentence;
    }
};

}  // namespace layerlane
