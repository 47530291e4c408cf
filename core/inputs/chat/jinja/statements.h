#pragma once

#include "core/inputs/chat/jinja/context.h"
#include "core/inputs/chat/jinja/tokens.h"

namespace layerlane::jinja {

/// How a statement ended.
enum class Flow : uint8_t { Onward, Break, Continue };

/// Compiled, ready to append what it renders to `output`.
using Statement = std::function<Flow(Context&, std::string& output)>;

/// The whole of a template.
Statement parseStatements(Tokens& tokens);

}  // namespace layerlane::jinja
