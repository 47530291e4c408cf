#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/base/json_view.h"

namespace layerlane {

/// Whether bfloat16 weights are packed. Auto leaves it to the planner, which never writes a packed copy for
/// the disk lane. All packs on every lane, and so does write one.
enum class PackChoice : uint8_t { Auto, Off, All };
constexpr std::array<std::string_view, 3> packChoiceNames{"auto", "off", "all"};

/// Where guesses at the next tokens may come from. Lookup takes them only from the text so far. Self adds
/// stand-ins for the streamed weights. Auto adds the model's draft if it has one, and otherwise stand-ins
/// where the planner predicts a gain.
enum class DraftChoice : uint8_t { Auto, Off, Lookup, Self };
constexpr std::array<std::string_view, 4> draftChoiceNames{"auto", "off", "lookup", "self"};

/// The user's say over the ways of going faster that leave a CPU's answer as it is.
struct Speedups {
    PackChoice pack = PackChoice::Auto;
    DraftChoice draft = DraftChoice::Auto;
    /// Whether a lane's spare budget holds the experts that were fetched to it last.
    bool cachesExperts = true;

    bool operator==(const Speedups&) const = default;

    /// For a run that nobody has made choices for, such as one through the library.
    static constexpr Speedups unasked() { return {.draft = DraftChoice::Off, .cachesExperts = false}; }
    /// For a plan that another tool is to run.
    static constexpr Speedups none() { return {PackChoice::Off, DraftChoice::Off, false}; }

    /// Adds the choices that differ from the default.
    void addTo(Json& object) const;
    static Speedups fromJson(const JsonView& object);
};

}  // namespace layerlane
