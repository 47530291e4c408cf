#pragma once

#include <string>
#include <string_view>

#include "core/base/json.h"

namespace layerlane {

/// Null unless `object` is an object with that member.
const Json& memberOrNull(const Json& object, const std::string& key);

/// The functions that a model may call, and the types of their arguments.
class OfferedTools {
public:
    /// `tools` is a list in OpenAI's form, and must outlive this.
    explicit OfferedTools(const Json& tools) : tools_(tools) {}

    bool has(const std::string& function) const { return !functionNamed(function).is_null(); }
    /// The value of an argument that is written without quotes. Only its schema tells the text "1" from the
    /// number. One that does not suit its schema, or has none, stays text.
    Json typed(const std::string& function, const std::string& argument, std::string_view text) const;

private:
    const Json& functionNamed(const std::string& name) const;

    const Json& tools_;
};

}  // namespace layerlane
