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

/// The smaller model that is opened beside a model, to guess its tokens.
struct DraftModel {
    /// `Head` means the layer that the model's own checkpoint has for this.
    enum class Kind : uint8_t { None, Head, Path, Hub };

    Kind kind = Kind::None;
    /// An absolute path, or a HubAddress as text.
    std::string location;

    bool operator==(const DraftModel&) const = default;

    /// Reads what a user typed, trying in turn: "head", a path that exists, and a Hub id or the address of
    /// its page.
    static DraftModel parse(const std::string& text);
};

/// Says which model to open, and with what dtype, adapter and draft. Making one opens nothing.
struct ModelReference {
    enum class Kind : uint8_t { Path, Hub, Demo };

    Kind kind = Kind::Demo;
    /// An absolute path, a HubAddress as text, or "demo".
    std::string location = "demo";
    /// The type to compute in; empty for the model's own.
    std::string dtype;
    AdapterChoice adapter;
    DraftModel draft;

    bool operator==(const ModelReference&) const = default;

    /// Reads what a user typed, trying in turn: "demo", a path that exists, and a Hub id or the address of
    /// its page. Anything else is taken as a path, which fails when it is opened.
    static ModelReference parse(const std::string& text);

    /// Its draft as a model of its own. That must be a Path or a Hub one.
    ModelReference ofDraft() const;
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
