#pragma once

#include "core/inputs/chat/jinja/context.h"
#include "core/inputs/chat/jinja/tokens.h"

namespace layerlane::jinja {

/// Compiled, ready to be evaluated.
using Expression = std::function<Value(Context&)>;

Expression parseExpression(Tokens& tokens);
/// Stops before an `if`, which after a loop's sequence is a filter on its items.
Expression parseUnconditional(Tokens& tokens);
/// Expressions with commas between them are a tuple, even without brackets.
Expression parseExpressions(Tokens& tokens);

/// Calls `parseOne` for each entry of a list with commas, and takes the bracket that closes it.
void parseEntries(Tokens& tokens, std::string_view closing, const std::function<void()>& parseOne);

}  // namespace layerlane::jinja
