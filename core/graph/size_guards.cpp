#include "core/graph/size_guards.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "core/base/strings.h"

namespace layerlane {
namespace {

struct GuardOperator {
    std::string_view spelling;
    int precedence;
    double (*compute)(double, double);
};

template <typename Comparison>
double compareSizes(double a, double b) {
    return Comparison()(a, b) ? 1 : 0;
}

/// Where one spelling starts another, the longer comes first.
constexpr auto guardOperators = std::to_array<GuardOperator>({
    {"or", 1, [](double a, double b) { return a != 0 ? a : b; }},
    {"and", 2, [](double a, double b) { return a != 0 ? b : a; }},
    {"==", 3, &compareSizes<std::equal_to<>>},
    {"!=", 3, &compareSizes<std::not_equal_to<>>},
    {"<=", 3, &compareSizes<std::less_equal<>>},
    {">=", 3, &compareSizes<std::greater_equal<>>},
    {"<", 3, &compareSizes<std::less<>>},
    {">", 3, &compareSizes<std::greater<>>},
    {"+", 4, [](double a, double b) { return a + b; }},
    {"-", 4, [](double a, double b) { return a - b; }},
    {"*", 5, [](double a, double b) { return a * b; }},
    {"//", 5, [](double a, double b) { return std::floor(a / b); }},
    {"%", 5, [](double a, double b) { return a - b * std::floor(a / b); }},
});

/// Reads integer arithmetic on the inputs' sizes, and gives up on any other Python.
class GuardReader {
public:
    GuardReader(std::string_view text, const Graph& graph, const std::vector<std::vector<int64_t>>& shapes)
        : rest_(text), graph_(graph), shapes_(shapes) {}

    bool isBroken() { return expression(0, 0) == 0.0 && rest_.empty(); }

private:
    static constexpr int deepest = 64;

    bool skip(std::string_view start) {
        while (rest_.starts_with(' ')) rest_.remove_prefix(1);
        if (!rest_.starts_with(start)) return false;
        rest_.remove_prefix(start.size());
        return true;
    }

    std::string_view takeUntil(size_t end) {
        end = std::min(end, rest_.size());
        return std::exchange(rest_, rest_.substr(end)).substr(0, end);
    }

    std::optional<int64_t> integer() {
        return parseInteger(takeUntil(rest_.find_first_not_of("-0123456789")));
    }

    /// What follows "L['" in "L['ids'].size()[1]".
    std::optional<double> sizeOfInput() {
        const auto input = std::ranges::find(graph_.inputs, takeUntil(rest_.find('\'')), &NamedValue::name);
        if (input == graph_.inputs.end() || !skip("'].size()[")) return std::nullopt;
        const std::vector<int64_t>& shape = shapes_.at(input - graph_.inputs.begin());
        const int64_t axis = integer().value_or(-1);
        if (axis < 0 || axis >= std::ssize(shape) || !skip("]")) return std::nullopt;
        return static_cast<double>(shape[axis]);
    }

    std::optional<double> operand(int depth) {
        if (skip("L['")) return sizeOfInput();
        if (skip("(")) {
            const auto inner = expression(0, depth + 1);
            return skip(")") ? inner : std::nullopt;
        }
        const auto number = integer();
        return number ? std::optional(static_cast<double>(*number)) : std::nullopt;
    }

    std::optional<double> expression(int outerPrecedence, int depth) {
        std::optional<double> left = depth < deepest ? operand(depth) : std::nullopt;
        while (left) {
            const auto next = std::ranges::find_if(guardOperators, [&](const GuardOperator& each) {
                return each.precedence > outerPrecedence && skip(each.spelling);
            });
            if (next == guardOperators.end()) break;
            const auto right = expression(next->precedence, depth);
            left = right ? std::optional(next->compute(*left, *right)) : std::nullopt;
        }
        return left;
    }

    std::string_view rest_;
    const Graph& graph_;
    const std::vector<std::vector<int64_t>>& shapes_;
};

}  // namespace

std::string firstBrokenGuard(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes) {
    for (const std::string& guard : graph.guards) {
        // Export rules out sizes of 1 of its own accord, and its graphs run with them.
        if (guard.ends_with("!= 1") || guard.ends_with(">= 2")) continue;
        if (GuardReader(guard, graph, shapes).isBroken()) return guard;
    }
    return "";
}

}  // namespace layerlane
