#include "core/inputs/chat/jinja/statements.h"

#include <algorithm>

#include "core/inputs/chat/jinja/expressions.h"
#include "core/inputs/chat/jinja/printing.h"

namespace layerlane::jinja {
namespace {

/// Gives a value to what stands left of `=` or `in`.
using Target = std::function<void(const Value&, Context&)>;

Value loopVariable(const Items& items, int64_t index) {
    const int64_t length = std::ssize(items);
    Members members;
    const auto add = [&](const char* key, const Value& value) {
        members.emplace_back(Value::string(key), value);
    };
    add("first", Value::boolean(index == 0));
    add("last", Value::boolean(index + 1 == length));
    add("index0", Value::integer(index));
    add("index", Value::integer(index + 1));
    add("revindex0", Value::integer(length - index - 1));
    add("revindex", Value::integer(length - index));
    add("length", Value::integer(length));
    if (index > 0) add("previtem", items[index - 1]);
    if (index + 1 < length) add("nextitem", items[index + 1]);
    return Value::dictionary(members);
}

Value capturedOutput(const Statement& body, Context& context) {
    std::string output;
    body(context, output);
    return Value::string(std::move(output));
}

struct Loop {
    Target target;
    Expression sequence;
    /// These two may be empty.
    Expression condition;
    Statement otherwise;
    Statement body;

    Flow operator()(Context& context, std::string& output) const {
        Items items = context.spent(sequence(context)).elements();
        context.spend(items.size() * sizeof(Value));
        if (condition) {
            std::erase_if(items, [&](const Value& item) {
                const Context::Scope scope(context);
                target(item, context);
                return !condition(context).isTrue();
            });
        }
        // To Jinja, a pass that is cut short does not count.
        bool hasPassed = false;
        for (int64_t index = 0; index < std::ssize(items); ++index) {
            const Context::Scope scope(context);
            target(items[index], context);
            const Value loop = loopVariable(items, index);
            context.spend(loop.members().size() * 2 * sizeof(Value));
            context.set("loop", loop);
            const Flow flow = body(context, output);
            if (flow == Flow::Break) break;
            hasPassed = hasPassed || flow == Flow::Onward;
        }
        const Context::Scope scope(context);
        return otherwise && !hasPassed ? otherwise(context, output) : Flow::Onward;
    }
};

struct Macro {
    std::vector<std::string> parameters;
    /// Empty for a parameter that has none.
    std::vector<Expression> defaults;
    Statement body;

    Value operator()(const Arguments& arguments, Context& context) const {
        context.spend(parameters.size() * (1 + arguments.named.size()) * sizeof(Value));
        const Items values = arguments.bind(parameters, Value::undefined("an argument"));
        const Context::Scope scope(context, Context::Scope::Sees::Outermost);
        for (size_t i = 0; i < values.size(); ++i) {
            const bool given =
                i < arguments.positional.size() ||
                std::ranges::any_of(
                    arguments.named, [&](const auto& named) { return named.first == parameters[i]; });
            context.set(parameters[i], given || !defaults[i] ? values[i] : defaults[i](context));
        }
        const int line = context.line;
        Value output = capturedOutput(body, context);
        context.line = line;
        return output;
    }
};

class StatementParser {
public:
    explicit StatementParser(Tokens& tokens) : tokens_(tokens) {}

    /// Stops at the name of one of these tags; if there are none, at the template's end.
    Statement block(std::initializer_list<std::string_view> closers) {
        const Level level(tokens_.nesting, limit::nesting);
        const auto statements = std::make_shared<std::vector<std::pair<int, Statement>>>();
        while (std::ranges::none_of(
            closers, [&](auto closer) { return tokens_.isNext("{%") && tokens_.isNext(closer, 1); })) {
            if (tokens_.peek().kind == Token::Kind::End) {
                if (closers.size() == 0) break;
                tokens_.expect(inQuotes(*closers.begin()));
            }
            const int line = tokens_.peek().line;
            statements->emplace_back(line, statement());
        }
        tokens_.take();
        return [statements](Context& context, std::string& output) {
            const Level inside = context.step();
            for (const auto& [line, statement] : *statements) {
                context.line = line;
                const Level running = context.step();
                if (const Flow flow = statement(context, output); flow != Flow::Onward) return flow;
            }
            return Flow::Onward;
        };
    }

private:
    /// What the statements that are being read are in. An `if` does not count.
    enum class Inside : uint8_t { Template, Loop, Capture };

    static Statement printing(const Expression& expression) {
        return [expression](Context& context, std::string& output) {
            appendBounded(output, printed(context.spent(expression(context))));
            return Flow::Onward;
        };
    }

    Statement statement() {
        if (tokens_.peek().kind == Token::Kind::Text)
            return printing([text = Value::string(tokens_.take().text)](Context&) { return text; });
        if (tokens_.takeIf("{{")) {
            const Expression expression = parseExpressions(tokens_);
            tokens_.require("}}");
            return printing(expression);
        }
        tokens_.require("{%");
        Statement parsed = tag(tokens_.takeName());
        tokens_.require("%}");
        return parsed;
    }

    Statement tag(const std::string& name) {
        if (name == "if") return branches();
        if (name == "for") return loop();
        if (name == "set") return assignment();
        if (name == "macro") return macro();
        // transformers' mark on the assistant's words, for training.
        if (name == "generation") return printing(capture("endgeneration"));
        if ((name == "break" || name == "continue") && inside_ == Inside::Loop)
            return [flow = name == "break" ? Flow::Break : Flow::Continue](Context&, std::string&) {
                return flow;
            };
        if (name.starts_with("end") || name == "else" || name == "elif" || name == "break" ||
            name == "continue")
            throw Fault(concat("has ", inQuotes(name), " out of place"));
        refuseConstruct("the tag " + inQuotes(name));
    }

    Statement body(Inside inside, std::initializer_list<std::string_view> closers) {
        tokens_.require("%}");
        const Inside outer = std::exchange(inside_, inside);
        Statement parsed = block(closers);
        inside_ = outer;
        return parsed;
    }

    Expression capture(std::string_view closer) {
        const Statement inner = body(Inside::Capture, {closer});
        tokens_.take();
        return [inner](Context& context) {
            const Context::Scope scope(context);
            return capturedOutput(inner, context);
        };
    }

    Statement branches() {
        std::vector<std::pair<Expression, Statement>> cases;
        do {
            const Expression condition = parseExpressions(tokens_);
            cases.emplace_back(condition, body(inside_, {"endif", "elif", "else"}));
        } while (tokens_.takeIf("elif"));
        if (tokens_.takeIf("else"))
            cases.emplace_back([](Context&) { return Value::boolean(true); }, body(inside_, {"endif"}));
        tokens_.take();
        return [cases](Context& context, std::string& output) {
            for (const auto& [condition, consequence] : cases) {
                if (condition(context).isTrue()) return consequence(context, output);
            }
            return Flow::Onward;
        };
    }

    Statement loop() {
        Loop parsed{.target = target()};
        tokens_.require("in");
        parsed.sequence = parseUnconditional(tokens_);
        if (tokens_.takeIf("if")) parsed.condition = parseExpression(tokens_);
        if (tokens_.isNext("recursive")) refuseConstruct("a recursive loop");
        parsed.body = body(Inside::Loop, {"endfor", "else"});
        if (tokens_.takeIf("else"))
            parsed.otherwise = body(inside_ == Inside::Loop ? Inside::Loop : Inside::Capture, {"endfor"});
        tokens_.take();
        return parsed;
    }

    Target target() {
        const bool bracketed = tokens_.takeIf("(");
        std::vector<std::string> names{tokens_.takeName()};
        if (!bracketed && tokens_.takeIf(".")) {
            return [owner = names.front(), key = tokens_.takeName()](const Value& value, Context& context) {
                context.spend(key.size() + sizeof(Variables::value_type));
                context.get(owner).variables()[key] = value;
            };
        }
        while (tokens_.takeIf(",")) names.push_back(tokens_.takeName());
        if (bracketed) tokens_.require(")");
        return [names](const Value& value, Context& context) {
            const Items values = names.size() == 1 ? Items{value} : context.spent(value).elements();
            if (values.size() != names.size())
                throw Fault(concat("unpacks ", values.size(), " values into ", names.size(), " names"));
            for (size_t i = 0; i < names.size(); ++i) context.set(names[i], values[i]);
        };
    }

    Statement assignment() {
        const Target assign = target();
        if (tokens_.isNext("|")) refuseConstruct("a filter on a 'set' block");
        const Expression value = tokens_.takeIf("=") ? parseExpressions(tokens_) : capture("endset");
        return [assign, value](Context& context, std::string&) {
            assign(value(context), context);
            return Flow::Onward;
        };
    }

    Statement macro() {
        if (inside_ != Inside::Template) refuseConstruct("a macro inside a loop or another macro");
        const std::string name = tokens_.takeName();
        Macro parsed;
        tokens_.require("(");
        parseEntries(tokens_, ")", [&] {
            parsed.parameters.push_back(tokens_.takeName());
            parsed.defaults.push_back(tokens_.takeIf("=") ? parseExpression(tokens_) : nullptr);
        });
        parsed.body = body(Inside::Capture, {"endmacro"});
        tokens_.take();
        return [name, function = Function(parsed)](Context& context, std::string&) {
            context.set(name, Value::callable(function));
            return Flow::Onward;
        };
    }

    Tokens& tokens_;
    Inside inside_ = Inside::Template;
};

}  // namespace

Statement parseStatements(Tokens& tokens) {
    return StatementParser(tokens).block({});
}

}  // namespace layerlane::jinja
