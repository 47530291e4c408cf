#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/base/json_view.h"
#include "core/checkpoint/hub_address.h"

namespace layerlane {

/// Which adapter a model is to have.
struct AdapterChoice {
    /// `Own` is the one that its own folder holds, if any.
    enum class Kind : uint8_t { Own, None, Path, Hub };

    Kind kind = Kind::Own;
    /// An absolute path, or a HubAddress as text.
    std::string location;

    bool operator==(const AdapterChoice&) const = default;

    /// Reads what a user typed: "none", then a path that exists, then a Hub id or the address of its page.
    static AdapterChoice parse(const std::string& text);
};

/// Which model is meant.
struct ModelReference {
    enum class Kind : uint8_t { Path, Hub, Demo };

    Kind kind = Kind::Demo;
    /// An absolute path, a HubAddress as text, or "demo".
    std::string location = "demo";
    /// The type to compute in; empty for the model's own.
    std::string dtype;
    AdapterChoice adapter;

    bool operator==(const ModelReference&) const = default;

    /// Reads what a user typed: "demo", then a path that exists, then a Hub id or the address of its page.
    static ModelReference parse(const std::string& text);

    /// A short name for titles.
    std::string name() const;

    /// Paths are written relative to `base` unless that is empty.
    Json toJson(const std::filesystem::path& base = {}) const;
    static ModelReference fromJson(const JsonView& view, const std::filesystem::path& base = {});
    /// With its paths just as `view`, which it was read from, spells them. They may be another computer's.
    ModelReference withPathsOf(const JsonView& view) const;
};

}  // namespace layerlane
