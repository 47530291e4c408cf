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
    /// `Own` means the adapter in the model's own folder, if there is one.
    enum class Kind : uint8_t { Own, None, Path, Hub };

    Kind kind = Kind::Own;
    /// An absolute path, or a HubAddress as text.
    std::string location;

    bool operator==(const AdapterChoice&) const = default;

    /// Reads what a user typed, trying in turn: "none", a path that exists, and a Hub id or the address of
    /// its page.
    static AdapterChoice parse(const std::string& text);
};

/// Says which model to open, and with what dtype and adapter. Making one opens nothing.
struct ModelReference {
    enum class Kind : uint8_t { Path, Hub, Demo };

    Kind kind = Kind::Demo;
    /// An absolute path, a HubAddress as text, or "demo".
    std::string location = "demo";
    /// The type to compute in; empty for the model's own.
    std::string dtype;
    AdapterChoice adapter;

    bool operator==(const ModelReference&) const = default;

    /// Reads what a user typed, trying in turn: "demo", a path that exists, and a Hub id or the address of
    /// its page. Anything else is taken as a path, which fails when it is opened.
    static ModelReference parse(const std::string& text);

    /// A short name for titles.
    std::string name() const;

    /// Paths are written relative to `base` unless that is empty.
    Json toJson(const std::filesystem::path& base = {}) const;
    static ModelReference fromJson(const JsonView& view, const std::filesystem::path& base = {});
    /// A copy whose paths are exactly as written in `view`, the JSON that it was read from. Use it when they
    /// are another computer's paths, which must not be resolved here.
    ModelReference withPathsOf(const JsonView& view) const;
};

}  // namespace layerlane
