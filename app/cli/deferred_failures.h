#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane::cli {

/// For delivering a result to several places, where one that fails must not cost the others theirs.
class DeferredFailures {
public:
    void attempt(const std::function<void()>& action) {
        try {
            action();
        } catch (const std::exception& error) {
            messages_.emplace_back(error.what());
        }
    }

    /// Throws one Error with all of their messages, if any failed.
    void throwIfAny() const {
        if (!messages_.empty()) throw Error(join(messages_, " "));
    }

private:
    std::vector<std::string> messages_;
};

}  // namespace layerlane::cli
