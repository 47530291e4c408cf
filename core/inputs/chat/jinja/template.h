#pragma once

#include <ctime>
#include <string>

#include "core/inputs/chat/jinja/statements.h"

namespace layerlane::jinja {

/// The part of Jinja that chat templates use, set up as transformers sets it up. docs/inputs.md lists it.
/// Whatever is wrong, or is not built in, is an InputError that names it and its line.
class Template {
public:
    /// `origin` names the source in messages.
    Template(std::string_view source, std::string origin);

    /// `now` is the local time, for strftime_now().
    std::string render(const std::function<void(Context&)>& setVariables, const std::tm& now) const;

private:
    [[noreturn]] void fail(const Fault& fault, int line) const;

    std::string origin_;
    Statement body_;
};

}  // namespace layerlane::jinja
