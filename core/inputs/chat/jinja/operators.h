#pragma once

#include <string_view>

#include "core/inputs/chat/jinja/context.h"

namespace layerlane::jinja {

/// `symbol` is one of + - * / // % ** ~.
Value calculate(const Value& left, std::string_view symbol, const Value& right);
/// `symbol` is one of == != < <= > >=, "in" or "not in".
bool compare(const Value& left, std::string_view symbol, const Value& right, Context& context);
bool isLess(const Value& left, const Value& right);

/// subject[key], or subject.key.
Value itemOf(const Value& subject, const Value& key, Context& context);
/// subject[start:stop:step], where each bound may be none.
Value sliceOf(const Value& subject, const Value& start, const Value& stop, const Value& step);

}  // namespace layerlane::jinja
