#include "core/api/api_error.h"

#include "core/generation/reply/turn.h"

namespace layerlane {

ApiError ApiError::from(const std::exception& error) {
    if (const auto* own = dynamic_cast<const ApiError*>(&error)) return *own;
    if (dynamic_cast<const ContextFull*>(&error) != nullptr)
        return {400, error.what(), "context_length_exceeded"};
    return {dynamic_cast<const InputError*>(&error) != nullptr ? 400 : 500, error.what()};
}

Json ApiError::toJson() const {
    const auto orNull = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    const char* type = status_ >= 500   ? "server_error"
                       : status_ == 429 ? "rate_limit_error"
                                        : "invalid_request_error";
    return {{"error",
             {{"message", what()}, {"type", type}, {"param", orNull(parameter_)}, {"code", orNull(code_)}}}};
}

}  // namespace layerlane
