#pragma once

#include <algorithm>

#include "core/plan/model/outline.h"

namespace layerlane {

/// Whether the model has parts for pictures or sounds that are never run.
inline bool hasDormantTowers(const Outline& outline) {
    return std::ranges::any_of(outline.modules(),
                               [](const OutlineModule& module) { return module.demands.isDormant; });
}

/// What a user is told who gives such a model a picture or a sound.
inline constexpr const char* runsOnTextOnly =
    "This model runs on text only here: its pictures and sounds are not supported yet.";

}  // namespace layerlane
