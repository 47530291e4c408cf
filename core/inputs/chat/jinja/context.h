#pragma once

#include <deque>
#include <string>
#include <utility>

#include "core/base/strings.h"
#include "core/inputs/chat/jinja/limits.h"
#include "core/inputs/chat/jinja/value.h"

namespace layerlane::jinja {

/// The state of one rendering: its variables, and what it has used of the limits.
class Context {
public:
    /// Holds the variables that are set while it exists.
    class Scope {
    public:
        /// A macro sees the template's own variables, and not its caller's.
        enum class Sees : uint8_t { Enclosing, Outermost };

        explicit Scope(Context& context, Sees sees = Sees::Enclosing)
            : context_(context), previous_(std::exchange(context.scope_, this)), parent_(previous_) {
            while (sees == Sees::Outermost && parent_->parent_ != nullptr) parent_ = parent_->parent_;
        }
        ~Scope() { context_.scope_ = previous_; }
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;

    private:
        friend Context;
        Context& context_;
        Scope* previous_;
        Scope* parent_;
        Variables variables_;
    };

    /// For messages.
    int line = 1;

    void set(const std::string& name, Value value) { scope_->variables_[name] = std::move(value); }

    Value get(const std::string& name) const {
        for (const Scope* scope = scope_; scope != nullptr; scope = scope->parent_) {
            if (const auto found = scope->variables_.find(name); found != scope->variables_.end())
                return found->second;
        }
        return Value::undefined(name);
    }

    Value newNamespace() { return Value::nameSpace(namespaces_.emplace_back()); }

    /// Counts a step, which lasts as long as the result.
    [[nodiscard]] Level step() {
        if (++steps_ > limit::steps) throw Fault(concat("takes more than ", limit::steps, " steps"));
        return {depth_, limit::depth};
    }

    void spend(size_t bytes) {
        work_ += bytes;
        if (work_ > limit::workBytes)
            throw Fault(concat("works through more than ", formatBytes(limit::workBytes)));
    }

    /// Counts a value that has been made, or is about to be read through.
    Value spent(Value value) {
        spend(value.bytes());
        return value;
    }

    /// At worst, a search compares all of `part` at each place in `text`, though many bytes at a time.
    void spendOnSearch(std::string_view text, std::string_view part) {
        spend(text.size() * (part.size() / 64));
    }

private:
    Scope* scope_ = nullptr;
    std::deque<Variables> namespaces_;
    int depth_ = 0;
    size_t steps_ = 0;
    size_t work_ = 0;
};

}  // namespace layerlane::jinja
