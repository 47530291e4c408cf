#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace layerlane {

/// Whether `text` has the form "name" or "owner/name".
bool isHubId(std::string_view text);

/// A model on the Hub, written "owner/name", "owner/name@revision", and either with ":file" after it.
struct HubAddress {
    std::string id;
    /// A branch, a tag or a commit.
    std::string revision = "main";
    /// A file, or a folder with a slash at its end; empty for the whole repository.
    std::string file;

    bool operator==(const HubAddress&) const = default;

    /// Also takes the address of a page on huggingface.co.
    static std::optional<HubAddress> parse(std::string_view text);
    std::string text() const;
};

}  // namespace layerlane
