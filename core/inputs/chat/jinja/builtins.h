#pragma once

#include <ctime>
#include <string>

#include "core/inputs/chat/jinja/context.h"

// What a template can call. A name is looked up when it is reached, so one that is not built in does no harm
// in a branch that is not taken.
namespace layerlane::jinja {

/// subject | name(arguments)
Value applyFilter(const std::string& name, const Value& subject, const Arguments& arguments,
                  Context& context);
/// subject is name(arguments)
bool passesTest(const std::string& name, const Value& subject, const Arguments& arguments, Context& context);
/// subject.name(arguments)
Value callMethod(const std::string& name, const Value& subject, const Arguments& arguments, Context& context);

/// Jinja's own, and those that transformers adds. `now` is the local time.
std::map<std::string, Function> globalFunctions(const std::tm& now);

}  // namespace layerlane::jinja
