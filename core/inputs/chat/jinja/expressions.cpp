#include "core/inputs/chat/jinja/expressions.h"

#include <algorithm>

#include "core/inputs/chat/jinja/builtins.h"
#include "core/inputs/chat/jinja/numbers.h"
#include "core/inputs/chat/jinja/operators.h"

namespace layerlane::jinja {
namespace {

/// What is done to the value so far: an operator with its right side, a subscript, a call or a filter.
using Operation = std::function<Value(const Value&, Context&)>;
using ArgumentList = std::function<Arguments(Context&)>;
using Symbols = std::initializer_list<std::string_view>;

/// Each evaluation counts as a step. Sharing the code also makes copies cheap.
Expression counted(Expression expression) {
    return [shared = std::make_shared<const Expression>(std::move(expression))](Context& context) {
        const Level level = context.step();
        return (*shared)(context);
    };
}

Expression constant(const Value& value) {
    return counted([value](Context&) { return value; });
}

/// A loop and not a tree, so that a long sum needs no deep stack.
Expression chained(const Expression& first, std::vector<Operation> operations) {
    if (operations.empty()) return first;
    return counted([first, operations = std::move(operations)](Context& context) {
        Value value = first(context);
        for (const Operation& operation : operations) {
            const Level level = context.step();
            value = operation(value, context);
        }
        return value;
    });
}

Expression listOf(const std::vector<Expression>& entries, Value::Kind kind) {
    return counted([entries, kind](Context& context) {
        Items items;
        items.reserve(entries.size());
        for (const Expression& entry : entries) items.push_back(entry(context));
        return Value::list(std::move(items), kind);
    });
}

/// Jinja's grammar, from the loosest binding to the tightest.
class ExpressionParser {
public:
    explicit ExpressionParser(Tokens& tokens) : tokens_(tokens) {}

    Expression tuple() {
        std::vector<Expression> entries{conditional()};
        if (!tokens_.isNext(",")) return entries.front();
        while (tokens_.takeIf(",") && !isAnyNext({")", "%}", "}}"})) entries.push_back(conditional());
        return listOf(entries, Value::Kind::Tuple);
    }

    Expression conditional() {
        const Level level(tokens_.nesting, limit::nesting);
        Expression chosen = disjunction();
        if (!tokens_.takeIf("if")) return chosen;
        const Expression condition = disjunction();
        const Expression otherwise =
            tokens_.takeIf("else") ? conditional() : constant(Value::undefined("else"));
        return counted(
            [=](Context& context) { return (condition(context).isTrue() ? chosen : otherwise)(context); });
    }

    Expression disjunction() { return logical("or", &ExpressionParser::conjunction); }

private:
    using Rule = Expression (ExpressionParser::*)();

    bool isAnyNext(Symbols symbols) const {
        return std::ranges::any_of(symbols, [&](std::string_view symbol) { return tokens_.isNext(symbol); });
    }

    Expression conjunction() { return logical("and", &ExpressionParser::negation); }

    Expression logical(std::string_view word, Rule tighter) {
        const Expression first = (this->*tighter)();
        std::vector<Operation> operations;
        while (tokens_.takeIf(word)) {
            operations.emplace_back(
                [settles = word == "or", right = (this->*tighter)()](const Value& left, Context& context) {
                    return left.isTrue() == settles ? left : right(context);
                });
        }
        return chained(first, std::move(operations));
    }

    Expression negation() {
        if (!tokens_.takeIf("not")) return comparison();
        const Level level(tokens_.nesting, limit::nesting);
        return counted(
            [inner = negation()](Context& context) { return Value::boolean(!inner(context).isTrue()); });
    }

    Expression comparison() {
        Expression first = sum();
        std::vector<std::pair<std::string, Expression>> links;
        while (isAnyNext({"==", "!=", "<", "<=", ">", ">=", "in"}) ||
               (tokens_.isNext("not") && tokens_.isNext("in", 1))) {
            std::string symbol = tokens_.takeIf("not") ? "not " : "";
            symbol += tokens_.take().text;
            links.emplace_back(symbol, sum());
        }
        if (links.empty()) return first;
        return counted([first, links](Context& context) {
            Value left = first(context);
            for (const auto& [symbol, side] : links) {
                const Value right = side(context);
                if (!compare(left, symbol, right, context)) return Value::boolean(false);
                left = right;
            }
            return Value::boolean(true);
        });
    }

    Expression sum() { return arithmetic({"+", "-"}, &ExpressionParser::concatenation); }
    Expression concatenation() { return arithmetic({"~"}, &ExpressionParser::product); }
    Expression product() { return arithmetic({"*", "/", "//", "%"}, &ExpressionParser::power); }
    Expression power() { return arithmetic({"**"}, &ExpressionParser::filtered); }

    Expression arithmetic(Symbols symbols, Rule tighter) {
        const Expression first = (this->*tighter)();
        std::vector<Operation> operations;
        while (isAnyNext(symbols)) {
            const std::string symbol = tokens_.take().text;
            operations.emplace_back(
                [symbol, right = (this->*tighter)()](const Value& left, Context& context) {
                    return context.spent(calculate(left, symbol, right(context)));
                });
        }
        return chained(first, std::move(operations));
    }

    Expression filtered() {
        const Expression first = signedOperand();
        std::vector<Operation> operations;
        while (isAnyNext({"|", "is"})) operations.push_back(tokens_.take().text == "|" ? filter() : test());
        return chained(first, std::move(operations));
    }

    Operation filter() {
        const std::string name = tokens_.takeName();
        return [name, given = arguments()](const Value& subject, Context& context) {
            return applyFilter(name, subject, given(context), context);
        };
    }

    Operation test() {
        const bool negated = tokens_.takeIf("not");
        const std::string name = tokens_.takeName();
        const Token& next = tokens_.peek();
        ArgumentList given;
        // A single argument needs no brackets.
        if (next.kind == Token::Kind::String || next.kind == Token::Kind::Number || isAnyNext({"[", "{"}) ||
            (next.isName() && !isAnyNext({"and", "or", "else"}))) {
            given = [argument = operand()](Context& context) {
                return Arguments{{context.spent(argument(context))}};
            };
        } else {
            given = arguments();
        }
        return [=](const Value& subject, Context& context) {
            return Value::boolean(passesTest(name, subject, given(context), context) != negated);
        };
    }

    Expression signedOperand() {
        if (!isAnyNext({"-", "+"})) return operand();
        const Level level(tokens_.nesting, limit::nesting);
        const Value sign = Value::integer(tokens_.take().text == "-" ? -1 : 1);
        return counted([sign, number = signedOperand()](Context& context) {
            return calculateNumbers(sign, "*", number(context));
        });
    }

    Expression operand() {
        const Expression first = primary();
        std::vector<Operation> operations;
        while (isAnyNext({".", "[", "("})) {
            if (tokens_.takeIf(".")) {
                operations.push_back(attribute());
            } else if (tokens_.takeIf("[")) {
                operations.push_back(subscript());
            } else {
                operations.emplace_back([given = arguments()](const Value& callee, Context& context) {
                    return context.spent(callee.function()(given(context), context));
                });
            }
        }
        return chained(first, std::move(operations));
    }

    static Operation lookUp(const Expression& key) {
        return
            [key](const Value& subject, Context& context) { return itemOf(subject, key(context), context); };
    }

    Operation attribute() {
        if (tokens_.peek().kind == Token::Kind::Number) return lookUp(primary());
        const std::string name = tokens_.takeName();
        if (!tokens_.isNext("(")) return lookUp(constant(Value::string(name)));
        return [name, given = arguments()](const Value& subject, Context& context) {
            return callMethod(name, subject, given(context), context);
        };
    }

    Operation subscript() {
        if (tokens_.isNext("]")) tokens_.expect("a key");
        std::vector<Expression> bounds;
        do {
            bounds.push_back(isAnyNext({":", "]"}) ? constant({}) : conditional());
        } while (bounds.size() < 3 && tokens_.takeIf(":"));
        tokens_.require("]");
        if (bounds.size() == 1) return lookUp(bounds.front());
        bounds.resize(3, constant({}));
        return [bounds](const Value& subject, Context& context) {
            return sliceOf(context.spent(subject), bounds[0](context), bounds[1](context),
                           bounds[2](context));
        };
    }

    /// None unless a bracket is next.
    ArgumentList arguments() {
        std::vector<std::pair<std::string, Expression>> entries;
        if (tokens_.takeIf("(")) {
            parseEntries(tokens_, ")", [&] {
                if (isAnyNext({"*", "**"})) refuseConstruct("the unpacking of arguments");
                std::string name;
                if (tokens_.isNext("=", 1)) {
                    name = tokens_.takeName();
                    tokens_.take();
                }
                entries.emplace_back(name, conditional());
            });
        }
        return [entries](Context& context) {
            Arguments given;
            for (const auto& [name, entry] : entries) {
                const Value value = context.spent(entry(context));
                if (name.empty()) {
                    given.positional.push_back(value);
                } else {
                    given.named.emplace_back(name, value);
                }
            }
            return given;
        };
    }

    Expression primary() {
        if (tokens_.peek().isName()) return named(tokens_.take().text);
        if (tokens_.peek().kind == Token::Kind::Number) return number(tokens_.take().text);
        if (tokens_.takeIf("{")) return dictionary();
        if (tokens_.takeIf("[")) {
            std::vector<Expression> entries;
            parseEntries(tokens_, "]", [&] { entries.push_back(conditional()); });
            return listOf(entries, Value::Kind::List);
        }
        if (tokens_.takeIf("(")) {
            Expression inner = tokens_.isNext(")") ? listOf({}, Value::Kind::Tuple) : tuple();
            tokens_.require(")");
            return inner;
        }
        if (tokens_.peek().kind != Token::Kind::String) tokens_.expect("a value");
        std::string text;
        while (tokens_.peek().kind == Token::Kind::String) text += tokens_.take().text;
        return constant(Value::string(text));
    }

    static Expression named(const std::string& name) {
        if (name == "true" || name == "True") return constant(Value::boolean(true));
        if (name == "false" || name == "False") return constant(Value::boolean(false));
        if (name == "none" || name == "None") return constant({});
        return counted([name](Context& context) { return context.get(name); });
    }

    static Expression number(const std::string& text) {
        constexpr size_t mostDigits = 18;
        if (const auto whole = parseInteger(text); whole && text.size() <= mostDigits)
            return constant(Value::integer(*whole));
        if (const auto real = parseReal(text); real && text.find_first_of(".eE") != std::string::npos)
            return constant(Value::real(*real));
        return [text](Context&) -> Value { refuseConstruct("the number " + inQuotes(text)); };
    }

    Expression dictionary() {
        std::vector<std::pair<Expression, Expression>> entries;
        parseEntries(tokens_, "}", [&] {
            const Expression key = conditional();
            tokens_.require(":");
            entries.emplace_back(key, conditional());
        });
        return counted([entries](Context& context) {
            Members members;
            for (const auto& [key, value] : entries) {
                const Value name = key(context);
                context.spend(name.bytes() * members.size());  // It is compared with each key before it.
                members.emplace_back(name, value(context));
            }
            return Value::dictionary(members);
        });
    }

    Tokens& tokens_;
};

}  // namespace

Expression parseExpression(Tokens& tokens) {
    return ExpressionParser(tokens).conditional();
}

Expression parseUnconditional(Tokens& tokens) {
    return ExpressionParser(tokens).disjunction();
}

Expression parseExpressions(Tokens& tokens) {
    return ExpressionParser(tokens).tuple();
}

void parseEntries(Tokens& tokens, std::string_view closing, const std::function<void()>& parseOne) {
    for (size_t count = 1; !tokens.isNext(closing); ++count) {
        if (count > limit::members)
            throw Fault(concat("lists more than ", limit::members, " entries in brackets"));
        parseOne();
        if (!tokens.takeIf(",")) break;
    }
    tokens.require(closing);
}

}  // namespace layerlane::jinja
