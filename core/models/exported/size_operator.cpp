#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/models/exported/operator.h"

namespace layerlane {
namespace {

/// Doubles hold every size exactly.
using Numbers = std::vector<double>;

struct Arithmetic {
    enum class Gives : uint8_t { SameKind, Integer, Real, Flag };

    /// 0 for any number of them.
    size_t operands = 0;
    Gives gives = Gives::SameKind;
    double (*compute)(const Numbers&) = nullptr;
};

constexpr double truth(bool holds) {
    return holds ? 1 : 0;
}

int64_t saturated(double number) {
    constexpr double limit = 0x1p63;
    if (!std::isfinite(number)) throw Error("A size is divided by zero.");
    return number >= limit ? INT64_MAX : static_cast<int64_t>(std::max(number, -limit));
}

const std::map<std::string_view, Arithmetic>& arithmeticByName() {
    using enum Arithmetic::Gives;
    using N = const Numbers&;
    static const std::map<std::string_view, Arithmetic> table{
        {"add", {2, SameKind, [](N n) { return n[0] + n[1]; }}},
        {"sub", {2, SameKind, [](N n) { return n[0] - n[1]; }}},
        {"mul", {2, SameKind, [](N n) { return n[0] * n[1]; }}},
        {"truediv", {2, Real, [](N n) { return n[0] / n[1]; }}},
        {"floordiv", {2, SameKind, [](N n) { return std::floor(n[0] / n[1]); }}},
        {"mod", {2, SameKind, [](N n) { return n[0] - n[1] * std::floor(n[0] / n[1]); }}},
        {"pow", {2, SameKind, [](N n) { return std::pow(n[0], n[1]); }}},
        {"lshift", {2, Integer, [](N n) { return n[0] * std::exp2(n[1]); }}},
        {"rshift", {2, Integer, [](N n) { return std::floor(n[0] / std::exp2(n[1])); }}},
        {"neg", {1, SameKind, [](N n) { return -n[0]; }}},
        {"pos", {1, SameKind, [](N n) { return n[0]; }}},
        {"abs", {1, SameKind, [](N n) { return std::abs(n[0]); }}},
        {"eq", {2, Flag, [](N n) { return truth(n[0] == n[1]); }}},
        {"ne", {2, Flag, [](N n) { return truth(n[0] != n[1]); }}},
        {"lt", {2, Flag, [](N n) { return truth(n[0] < n[1]); }}},
        {"le", {2, Flag, [](N n) { return truth(n[0] <= n[1]); }}},
        {"gt", {2, Flag, [](N n) { return truth(n[0] > n[1]); }}},
        {"ge", {2, Flag, [](N n) { return truth(n[0] >= n[1]); }}},
        {"and_", {2, SameKind, [](N n) { return static_cast<double>(saturated(n[0]) & saturated(n[1])); }}},
        {"or_", {2, SameKind, [](N n) { return static_cast<double>(saturated(n[0]) | saturated(n[1])); }}},
        {"sym_not", {1, Flag, [](N n) { return truth(n[0] == 0); }}},
        {"sym_int", {1, Integer, [](N n) { return std::trunc(n[0]); }}},
        {"sym_float", {1, Real, [](N n) { return n[0]; }}},
        {"sym_ite", {3, SameKind, [](N n) { return n[0] != 0 ? n[1] : n[2]; }}},
        {"sym_max", {2, SameKind, [](N n) { return std::max(n[0], n[1]); }}},
        {"sym_min", {2, SameKind, [](N n) { return std::min(n[0], n[1]); }}},
        {"sym_sum", {0, SameKind, [](N n) { return std::accumulate(n.begin(), n.end(), 0.0); }}},
        {"sym_sqrt", {1, Real, [](N n) { return std::sqrt(n[0]); }}},
        {"_sym_sqrt", {1, Real, [](N n) { return std::sqrt(n[0]); }}},
        {"trunc", {1, Integer, [](N n) { return std::trunc(n[0]); }}},
        {"floor", {1, Integer, [](N n) { return std::floor(n[0]); }}},
        {"ceil", {1, Integer, [](N n) { return std::ceil(n[0]); }}},
        {"round", {1, Integer, [](N n) { return std::nearbyint(n[0]); }}},
    };
    return table;
}

c10::IValue calculate(const Arithmetic& arithmetic, const std::vector<Operand>& operands,
                      const GraphValues& values) {
    Numbers numbers;
    bool anyReal = false;
    for (const Operand& operand : operands) {
        const auto id = operand.value();
        const at::Scalar number = (id ? values[*id] : literalNumber(operand)).toScalar();
        anyReal = anyReal || number.isFloatingPoint();
        numbers.push_back(number.toDouble());
    }
    const double result = arithmetic.compute(numbers);
    using enum Arithmetic::Gives;
    if (arithmetic.gives == Flag) return result != 0;
    if (arithmetic.gives == Real || (arithmetic.gives == SameKind && anyReal)) return result;
    return saturated(result);
}

}  // namespace

c10::IValue literalNumber(const Operand& operand) {
    if (operand.kind == Operand::Kind::Integer) return operand.integer;
    if (operand.kind == Operand::Kind::Real) return operand.real;
    if (operand.kind == Operand::Kind::Flag) return operand.integer != 0;
    return {};
}

Operator resolveSizeOperator(const GraphNode& node, const Graph& graph) {
    const std::string_view library = parentPath(node.target);
    const bool isPythons =
        library == "_operator" || library == "math" || library == "torch" || library == "builtins";
    const auto found = arithmeticByName().find(lastSegment(node.target));
    if (!isPythons || found == arithmeticByName().end())
        throw UnsupportedOperator(library == "higher_order"
                                      ? "is a kind of control flow that Layerlane does not run"
                                      : "is not one of LibTorch's own operators");
    const Arithmetic& arithmetic = found->second;
    std::vector<Operand> operands;
    for (const auto& [name, operand] : node.inputs) {
        if (operand.kind != Operand::Kind::List) operands.push_back(operand);
        operands.insert(operands.end(), operand.items.begin(), operand.items.end());
    }
    const auto isNumber = [&](const Operand& operand) {
        const auto id = operand.value();
        return id ? !graph.values[*id].isTensor : !literalNumber(operand).isNone();
    };
    if ((arithmetic.operands != 0 && operands.size() != arithmetic.operands) ||
        !std::ranges::all_of(operands, isNumber))
        throw UnsupportedOperator("is given other arguments than the numbers that it takes");
    return [&arithmetic, operands, results = node.results()](GraphValues& values, c10::Device /*device*/) {
        for (const ValueId id : results) values[id] = calculate(arithmetic, operands, values);
    };
}

}  // namespace layerlane
