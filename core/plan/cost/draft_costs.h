#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/base/tile_sizes.h"
#include "core/plan/cost/fit.h"

namespace layerlane {

/// What a run guesses its next tokens from. The last two come on top of the text so far.
enum class DraftSource : uint8_t { None, Text, StandIns, Draft };
constexpr std::array<std::string_view, 4> draftSourceNames{"none", "text", "stand_ins", "draft"};

inline std::string_view nameOf(DraftSource source) {
    return draftSourceNames.at(static_cast<size_t>(source));
}

/// The best that the layout offers and the run's choices allow.
DraftSource draftSourceOf(const Layout& layout, const RunShape& shape);

struct PredictedDrafts {
    DraftSource source = DraftSource::None;
    double secondsPerToken = 0;
    double tokensPerPass = 1;
};

/// What guessing tokens and checking them is predicted to take. A run starts from these, and corrects them by
/// what it measures.
struct DraftCosts {
    DraftCosts() = default;
    DraftCosts(const Layout& layout, const Machine& machine, const RunShape& shape, const Fit& fit);

    DraftSource source = DraftSource::None;
    /// The time of a pass, by its number of tokens.
    std::array<double, mostCheckedTokens + 1> passSeconds{};
    /// For stand-ins or a draft: the time of one guess, and how often it is expected to be right.
    double guessSeconds = 0;
    double agreement = 0;
    /// If false, a run keeps to these times whatever it measures, and so always makes the same guesses.
    bool areCorrected = true;

    /// With the best number of guesses in a row. Nothing if none pays.
    std::optional<PredictedDrafts> predicted() const;
};

}  // namespace layerlane
