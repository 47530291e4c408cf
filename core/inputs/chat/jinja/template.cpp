#include "core/inputs/chat/jinja/template.h"

#include "core/base/error.h"
#include "core/inputs/chat/jinja/builtins.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {

Template::Template(std::string_view source, std::string origin) : origin_(std::move(origin)) {
    int line = 1;
    try {
        if (source.size() > limit::sourceBytes)
            throw Fault("is longer than " + formatBytes(limit::sourceBytes));
        if (!isValidUtf8(source)) throw Fault("is not valid UTF-8");
        Tokens tokens(source, line);
        body_ = parseStatements(tokens);
    } catch (const Fault& fault) {
        fail(fault, line);
    }
}

std::string Template::render(const std::function<void(Context&)>& setVariables, const std::tm& now) const {
    const std::map<std::string, Function> functions = globalFunctions(now);
    Context context;
    const Context::Scope outermost(context);
    std::string output;
    try {
        for (const auto& [name, function] : functions) context.set(name, Value::callable(function));
        setVariables(context);
        body_(context, output);
    } catch (const Fault& fault) {
        fail(fault, context.line);
    }
    return output;
}

void Template::fail(const Fault& fault, int line) const {
    throw InputError(concat(origin_, ": at its line ", line, ", the chat template ", fault.what(), "."));
}

}  // namespace layerlane::jinja
