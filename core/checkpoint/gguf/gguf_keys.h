#pragma once

#include <set>
#include <string>

#include "core/base/json_view.h"
#include "core/checkpoint/formats/gguf.h"

namespace layerlane {

/// Reads the keys of a GGUF's architecture, such as "llama.block_count", and remembers which it has read. A
/// key that nothing reads might change the answer, so it is refused.
class GgufKeys {
public:
    /// A few products of two sizes can be added without overflow.
    static constexpr int64_t largestSize = int64_t{1} << 30;

    /// Throws NotBuiltIn unless the architecture's family is built in.
    explicit GgufKeys(const GgufMetadata& metadata);
    GgufKeys(const GgufKeys&) = delete;
    GgufKeys& operator=(const GgufKeys&) = delete;

    const std::string& architecture() const { return architecture_; }
    /// The file's path, for messages.
    std::string source() const;

    /// The value of a key of the architecture, by its name after that, such as "block_count". A list with one
    /// value for every layer stands for that value.
    JsonView operator[](std::string_view key);
    /// The value of any key by its whole name, as it is.
    JsonView whole(const std::string& key);
    /// Throws InputError if it is absent, or not from 1 to largestSize.
    int64_t size(std::string_view key);
    int64_t sizeOr(std::string_view key, int64_t fallback);
    /// Throws InputError unless it is finite and above 0. Absent or 0 gives the fallback.
    double positiveOr(std::string_view key, double fallback);
    /// Throws NotBuiltIn if the key is there with any other value.
    void requireOnly(std::string_view key, const Json& value);
    /// Accepts keys that change nothing for this architecture, whatever their values.
    void ignore(std::initializer_list<const char*> keys);

    /// Throws NotBuiltIn for a key that has not been read, unless it is known to change nothing.
    void refuseUnread();

private:
    const GgufMetadata& metadata_;
    Json nothing_ = Json::object();
    JsonView root_;
    std::set<std::string> read_;
    std::string architecture_;
};

}  // namespace layerlane
