#include "core/graph/size_guards.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <utility>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/graph/input_sizes.h"

namespace layerlane {
namespace {

/// What Python would raise an error for, such as a division by zero.
constexpr double noNumber = std::numeric_limits<double>::quiet_NaN();

using ShapesByName = std::map<std::string, const std::vector<int64_t>*>;

struct GuardOperator {
    std::string_view spelling;
    int precedence;
    double (*compute)(double, double);
};

template <typename Comparison>
double compareSizes(double a, double b) {
    if (!std::isfinite(a) || !std::isfinite(b)) return noNumber;
    return Comparison()(a, b) ? 1 : 0;
}

template <typename Operation>
double combineBits(double a, double b) {
    constexpr double largest = 1e15;
    const bool areSmall = std::abs(a) < largest && std::abs(b) < largest;
    return areSmall ? static_cast<double>(Operation()(static_cast<int64_t>(a), static_cast<int64_t>(b)))
                    : noNumber;
}

constexpr int precedenceOfNot = 3;
constexpr int precedenceOfSign = 11;

/// Where one spelling starts another, the longer comes first.
constexpr auto guardOperators = std::to_array<GuardOperator>({
    {"or", 1, [](double a, double b) { return a != 0 ? a : b; }},
    {"and", 2, [](double a, double b) { return a != 0 && !std::isnan(a) ? b : a; }},
    {"<<", 8, [](double a, double b) { return a * std::pow(2.0, b); }},
    {">>", 8, [](double a, double b) { return std::floor(a / std::pow(2.0, b)); }},
    {"==", 4, &compareSizes<std::equal_to<>>},
    {"!=", 4, &compareSizes<std::not_equal_to<>>},
    {"<=", 4, &compareSizes<std::less_equal<>>},
    {">=", 4, &compareSizes<std::greater_equal<>>},
    {"<", 4, &compareSizes<std::less<>>},
    {">", 4, &compareSizes<std::greater<>>},
    {"|", 5, &combineBits<std::bit_or<>>},
    {"^", 6, &combineBits<std::bit_xor<>>},
    {"&", 7, &combineBits<std::bit_and<>>},
    {"+", 9, [](double a, double b) { return a + b; }},
    {"-", 9, [](double a, double b) { return a - b; }},
    {"**", 12, [](double a, double b) { return std::pow(a, b); }},
    {"*", 10, [](double a, double b) { return a * b; }},
    {"//", 10, [](double a, double b) { return b != 0 ? std::floor(a / b) : noNumber; }},
    {"/", 10, [](double a, double b) { return b != 0 ? a / b : noNumber; }},
    {"%", 10, [](double a, double b) { return b != 0 ? a - b * std::floor(a / b) : noNumber; }},
});

/// Nothing unless it is one of the functions that PyTorch writes into guards.
std::optional<double> callInGuard(std::string_view name, const std::vector<double>& arguments) {
    if (name == "max" || name == "torch.sym_max") return std::ranges::max(arguments);
    if (name == "min" || name == "torch.sym_min") return std::ranges::min(arguments);
    if (arguments.size() != 1) return std::nullopt;
    const double x = arguments.front();
    if (name.empty() || name == "float" || name == "torch.sym_float") return x;
    if (name == "int" || name == "math.trunc" || name == "torch.sym_int") return std::trunc(x);
    if (name == "math.sqrt" || name == "torch._sym_sqrt") return std::sqrt(x);
    if (name == "math.floor") return std::floor(x);
    if (name == "math.ceil") return std::ceil(x);
    if (name == "round") return std::nearbyint(x);
    if (name == "abs") return std::abs(x);
    return std::nullopt;
}

/// Export names the input at "['Past'][0]" "past_0".
std::string inputNameOfSource(std::string_view source) {
    std::string name;
    for (const char character : lowered(source)) {
        if ((character >= 'a' && character <= 'z') || (character >= '0' && character <= '9')) {
            name += character;
        } else if (!name.empty() && !name.ends_with('_')) {
            name += '_';
        }
    }
    if (name.ends_with('_')) name.pop_back();
    return name;
}

/// Reads arithmetic on the inputs' sizes, and gives up on any other Python.
class GuardReader {
public:
    GuardReader(std::string_view text, const ShapesByName& shapes) : rest_(text), shapes_(shapes) {}

    std::optional<bool> holds() {
        const std::optional<double> value = expression(0, 0);
        return value && rest_.empty() ? std::optional(*value != 0 && !std::isnan(*value)) : std::nullopt;
    }

private:
    static constexpr int deepest = 128;

    bool isNext(std::string_view start) {
        while (rest_.starts_with(' ')) rest_.remove_prefix(1);
        return rest_.starts_with(start);
    }

    bool skip(std::string_view start) {
        if (!isNext(start)) return false;
        rest_.remove_prefix(start.size());
        return true;
    }

    std::string_view takeUntil(size_t end) {
        end = std::min(end, rest_.size());
        return std::exchange(rest_, rest_.substr(end)).substr(0, end);
    }

    /// What follows "L" in "L['ids'].size()[1]".
    std::optional<double> sizeOfInput() {
        const auto input = shapes_.find(inputNameOfSource(takeUntil(rest_.find(".size()["))));
        if (input == shapes_.end() || !skip(".size()[")) return std::nullopt;
        const std::vector<int64_t>& shape = *input->second;
        const int64_t axis = parseInteger(takeUntil(rest_.find(']'))).value_or(-1);
        if (axis < 0 || axis >= std::ssize(shape) || !skip("]")) return std::nullopt;
        return static_cast<double>(shape[axis]);
    }

    /// Plain brackets are a call without a name.
    std::optional<double> call(int depth) {
        const std::string_view name = takeUntil(rest_.find('('));
        if (!skip("(")) return std::nullopt;
        std::vector<double> arguments;
        do {
            const std::optional<double> argument = expression(0, depth + 1);
            if (!argument) return std::nullopt;
            arguments.push_back(*argument);
        } while (skip(","));
        return skip(")") ? callInGuard(name, arguments) : std::nullopt;
    }

    std::optional<double> operand(int depth) {
        if (isNext("L[") && skip("L")) return sizeOfInput();
        if (skip("True")) return 1;
        if (skip("False")) return 0;
        if (skip("not ")) {
            const std::optional<double> inner = expression(precedenceOfNot, depth + 1);
            return inner ? std::optional(compareSizes<std::equal_to<>>(*inner, 0)) : std::nullopt;
        }
        if (skip("-")) {
            const std::optional<double> inner = expression(precedenceOfSign, depth + 1);
            return inner ? std::optional(-*inner) : std::nullopt;
        }
        if (rest_.find_first_of("0123456789") != 0) return call(depth);
        double number = noNumber;
        takeUntil(static_cast<size_t>(std::from_chars(rest_.data(), rest_.data() + rest_.size(), number).ptr -
                                      rest_.data()));
        return number;
    }

    std::optional<double> expression(int outerPrecedence, int depth) {
        std::optional<double> left = depth < deepest ? operand(depth) : std::nullopt;
        while (left) {
            const auto next = std::ranges::find_if(
                guardOperators, [&](const GuardOperator& each) { return isNext(each.spelling); });
            if (next == guardOperators.end() || next->precedence <= outerPrecedence) break;
            skip(next->spelling);
            const auto right = expression(next->precedence, depth + 1);
            left = right ? std::optional(next->compute(*left, *right)) : std::nullopt;
        }
        return left;
    }

    std::string_view rest_;
    const ShapesByName& shapes_;
};

bool areExampleShapes(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes) {
    return std::ranges::equal(
        graph.inputs, shapes, [&](const NamedValue& input, const std::vector<int64_t>& shape) {
            return std::ranges::equal(
                graph.values[input.value].sizes, shape,
                [&](const SizeExpression& size, int64_t given) { return graph.exampleSize(size) == given; });
        });
}

}  // namespace

std::string firstBrokenGuard(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes) {
    ShapesByName named;
    for (size_t index = 0; index < shapes.size(); ++index) {
        const size_t inputs = graph.inputs.size();
        named[index < inputs ? inputNameOfSource(graph.inputs[index].name)
                             : concat("past_", index - inputs)] = &shapes[index];
    }
    for (const std::string& guard : graph.guards) {
        // How an input lies in memory decides only which copies are made, and the interpreter makes its own.
        if (guard.find(".stride()") != std::string::npos ||
            guard.find(".storage_offset()") != std::string::npos)
            continue;
        const std::optional<bool> holds = GuardReader(guard, named).holds();
        if (holds ? !*holds : !areExampleShapes(graph, shapes)) return guard;
    }
    return "";
}

void requireGuardsHold(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes,
                       const std::string& origin) {
    if (const std::string guard = firstBrokenGuard(graph, shapes); !guard.empty())
        throw InputError(
            concat(origin, " is not known to meet what export assumed: ", inQuotes(guard),
                   ". The graph holds the model's code for that case alone. Change the sizes, or "
                   "export the model again with such sizes."));
    const SymbolValues small = smallSizesIn(graph, shapes);
    if (small.empty() || std::ranges::count(graph.checkedSmallSizes, small) > 0) return;
    throw InputError(concat(
        origin,
        " has a size below 2 where export assumed 2 or more. A model may have code of its own for that, ",
        graph.checkedSmallSizes.empty() ? "and this graph is not known to agree with it. Export the model "
                                          "with layerlane_export.py, which "
                                          "checks that, or with such sizes fixed."
                                        : "and layerlane_export.py did not find this graph to agree with it "
                                          "at these sizes. Change them, or "
                                          "export the model with such sizes fixed."));
}

}  // namespace layerlane
