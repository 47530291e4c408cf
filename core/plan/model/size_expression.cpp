#include "core/plan/model/size_expression.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/base/json.h"
#include "core/base/strings.h"

namespace layerlane {

/// Of one operand, or folded over several.
struct SizeFunction {
    std::string_view name;
    double (*ofOne)(double) = [](double a) { return a; };
    double (*ofTwo)(double, double) = nullptr;
};

namespace {

const SizeFunction* findSizeFunction(std::string_view name) {
    const auto same = [](double a) { return a; };
    const auto down = [](double a) { return std::floor(a); };
    const auto up = [](double a) { return std::ceil(a); };
    const auto whole = [](double a) { return std::trunc(a); };
    const auto ratio = [](double a, double b) { return a / b; };
    const auto quotient = [](double a, double b) { return std::floor(a / b); };
    const auto rest = [](double a, double b) { return a - b * std::floor(a / b); };
    const auto power = [](double a, double b) { return std::pow(a, b); };
    static const auto functions = std::to_array<SizeFunction>({
        {"Add", same, [](double a, double b) { return a + b; }},
        {"Mul", same, [](double a, double b) { return a * b; }},
        {"Max", same, [](double a, double b) { return std::max(a, b); }},
        {"Min", same, [](double a, double b) { return std::min(a, b); }},
        {"CeilDiv", same, [](double a, double b) { return std::ceil(a / b); }},
        {"FloorDiv", same, quotient},
        {"CleanDiv", same, quotient},
        {"Mod", same, rest},
        {"PythonMod", same, rest},
        {"Pow", same, power},
        {"PowByNatural", same, power},
        {"FloatPow", same, power},
        {"Rational", same, ratio},
        {"IntTrueDiv", same, ratio},
        {"FloatTrueDiv", same, ratio},
        {"floor", down},
        {"FloorToInt", down},
        {"ceiling", up},
        {"CeilToInt", up},
        {"TruncToInt", whole},
        {"TruncToFloat", whole},
        {"RoundToInt", [](double a) { return std::nearbyint(a); }},
        {"OpaqueUnaryFn_sqrt", [](double a) { return std::sqrt(a); }},
        {"Abs", [](double a) { return std::abs(a); }},
        {"ToFloat", same},
        {"Identity", same},
    });
    const auto found = std::ranges::find(functions, name, &SizeFunction::name);
    return found == functions.end() ? nullptr : &*found;
}

}  // namespace

struct SizeExpression::Node {
    std::string text;
    /// A symbol's usual value, too.
    double number = 0;
    std::string symbol;
    const SizeFunction* function = nullptr;
    std::vector<SizeExpression> operands;
};

class SizeExpression::Parser {
public:
    explicit Parser(std::string_view text) : rest_(text) {}

    std::optional<SizeExpression> whole() {
        const auto parsed = expression(0);
        return rest_.empty() ? parsed : std::nullopt;
    }

private:
    static constexpr int deepest = 64;

    bool skip(std::string_view start) {
        if (!rest_.starts_with(start)) return false;
        rest_.remove_prefix(start.size());
        return true;
    }

    std::string_view until(char end) {
        const std::string_view taken = rest_.substr(0, rest_.find(end));
        rest_.remove_prefix(std::min(taken.size() + 1, rest_.size()));
        return taken;
    }

    std::optional<SizeExpression> integer(std::string_view digits) {
        const auto number = parseInteger(trimmed(digits));
        return number ? std::optional(SizeExpression(*number)) : std::nullopt;
    }

    std::optional<SizeExpression> real() {
        const std::string_view digits = until('\'');
        until(')');
        const Json number = Json::parse(digits, nullptr, /*allow_exceptions=*/false);
        if (!number.is_number()) return std::nullopt;
        return SizeExpression(
            std::make_shared<const Node>(Node{concat("Float('", digits, "')"), number.get<double>()}));
    }

    std::optional<SizeExpression> expression(int depth) {
        if (skip("Integer(")) return integer(until(')'));
        if (skip("Float('")) return real();
        if (skip("Symbol('")) {
            const std::string name(until('\''));
            // SymPy puts its assumptions where the usual value goes.
            skip(",");
            const int64_t usual = parseInteger(trimmed(until(')'))).value_or(0);
            return name.empty() ? std::nullopt : std::optional(symbol(name, usual));
        }
        if (const size_t digits = std::min(rest_.find_first_not_of("-0123456789"), rest_.size()); digits > 0)
            return integer(std::exchange(rest_, rest_.substr(digits)).substr(0, digits));

        const std::string_view function = until('(');
        std::vector<SizeExpression> operands;
        do {
            const auto operand = depth < deepest ? expression(depth + 1) : std::nullopt;
            if (!operand) return std::nullopt;
            operands.push_back(*operand);
        } while (skip(", "));
        return skip(")") ? call(function, std::move(operands)) : std::nullopt;
    }

    std::string_view rest_;
};

SizeExpression::SizeExpression(int64_t number)
    : node_(std::make_shared<const Node>(Node{concat(number), static_cast<double>(number)})) {}

SizeExpression SizeExpression::symbol(const std::string& name, int64_t usual) {
    return SizeExpression(std::make_shared<const Node>(
        Node{concat("Symbol('", name, "', ", usual, ")"), static_cast<double>(usual), name}));
}

std::optional<SizeExpression> SizeExpression::call(std::string_view function,
                                                   std::vector<SizeExpression> operands) {
    const SizeFunction* known = findSizeFunction(function);
    if (known == nullptr || operands.empty() || (operands.size() > 1 && known->ofTwo == nullptr))
        return std::nullopt;
    std::string text(function);
    for (const SizeExpression& operand : operands)
        text += concat(&operand == operands.data() ? "(" : ", ", operand.text());
    return SizeExpression(std::make_shared<const Node>(Node{text + ")", 0, "", known, std::move(operands)}));
}

SizeExpression SizeExpression::sum(const SizeExpression& first, const SizeExpression& second) {
    return call("Add", {first, second}).value_or(first);
}

SizeExpression SizeExpression::greater(const SizeExpression& first, const SizeExpression& second) {
    return call("Max", {first, second}).value_or(first);
}

SizeExpression SizeExpression::product(std::vector<SizeExpression> factors) {
    if (factors.size() == 1) return factors.front();
    std::sort(factors.begin(), factors.end());  // NOLINT(modernize-use-ranges): only < is defined
    return call("Mul", std::move(factors)).value_or(SizeExpression(1));
}

std::optional<SizeExpression> SizeExpression::parse(std::string_view text) {
    constexpr size_t longest = 1 << 16;
    return text.size() <= longest ? Parser(text).whole() : std::nullopt;
}

const std::string& SizeExpression::text() const {
    return node_->text;
}

std::optional<int64_t> SizeExpression::constant() const {
    const double number = node_->number;
    const bool isSize = number >= 0 && number <= static_cast<double>(largest) && number == std::floor(number);
    if (node_->function != nullptr || !node_->symbol.empty() || !isSize) return std::nullopt;
    return static_cast<int64_t>(number);
}

std::string_view SizeExpression::symbolName() const {
    return node_->symbol;
}

std::set<std::string> SizeExpression::symbols() const {
    std::set<std::string> names;
    if (!node_->symbol.empty()) names.insert(node_->symbol);
    for (const SizeExpression& operand : node_->operands) names.merge(operand.symbols());
    return names;
}

std::vector<SizeExpression> SizeExpression::factors() const {
    return node_->function != nullptr && node_->function->name == "Mul" ? node_->operands
                                                                        : std::vector{*this};
}

double SizeExpression::value(const Lookup& valueOf) const {
    const Node& node = *node_;
    if (!node.symbol.empty()) {
        const double usual = std::clamp(node.number, 0.0, static_cast<double>(largest));
        return static_cast<double>(valueOf(node.symbol, static_cast<int64_t>(usual)));
    }
    if (node.function == nullptr) return node.number;
    double result = node.function->ofOne(node.operands.front().value(valueOf));
    for (size_t index = 1; index < node.operands.size(); ++index)
        result = node.function->ofTwo(result, node.operands[index].value(valueOf));
    return result;
}

int64_t SizeExpression::evaluate(const Lookup& valueOf) const {
    const double result = value(valueOf);
    // NaN too comes out as nought.
    return result > 0 ? std::llround(std::min(result, static_cast<double>(largest))) : 0;
}

SizeExpression SizeExpression::replacing(
    const std::function<SizeExpression(const std::string&)>& replacement) const {
    if (!node_->symbol.empty()) return replacement(node_->symbol);
    if (node_->function == nullptr) return *this;
    std::vector<SizeExpression> operands;
    operands.reserve(node_->operands.size());
    for (const SizeExpression& operand : node_->operands) operands.push_back(operand.replacing(replacement));
    return call(node_->function->name, std::move(operands)).value_or(*this);
}

}  // namespace layerlane
