#pragma once

#include <exception>
#include <string>

#include "core/base/error.h"
#include "core/base/json.h"

namespace layerlane {

/// A request's failure, as OpenAI's API reports one.
class ApiError : public InputError {
public:
    /// `code` is for programs, and `parameter` is the request's field that is at fault. Each may be empty.
    ApiError(int status, const std::string& message, std::string code = "", std::string parameter = "")
        : InputError(message), status_(status), code_(std::move(code)), parameter_(std::move(parameter)) {}

    /// An InputError is the client's fault, and anything else is the server's.
    static ApiError from(const std::exception& error);

    int status() const { return status_; }
    const std::string& code() const { return code_; }
    Json toJson() const;

private:
    int status_;
    std::string code_;
    std::string parameter_;
};

}  // namespace layerlane
