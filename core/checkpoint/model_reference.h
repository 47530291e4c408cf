#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/base/json_view.h"
#include "core/checkpoint/hub_address.h"

namespace layerlane {

/// Which model is meant.
struct ModelReference {
    enum class Kind : uint8_t { Path, Hub, Demo };

    Kind kind = Kind::Demo;
    /// An absolute path, a HubAddress as text, or "demo".
    std::string location = "demo";
    /// The type to compute in; empty for the model's own.
    std::string dtype;

    bool operator==(const ModelReference&) const = default;

    /// Reads what a user typed: "demo", then a path that exists, then a Hub id or the address of its page.
    static ModelReference parse(const std::string& text);

    /// A short name for titles.
    std::string name() const;

    /// Paths are written relative to `base` unless that is empty.
    Json toJson(const std::filesystem::path& base = {}) const;
    static ModelReference fromJson(const JsonView& view, const std::filesystem::path& base = {});
};

}  // namespace layerlane
