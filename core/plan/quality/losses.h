#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/layout.h"
#include "core/plan/quality/matrix_groups.h"

namespace layerlane {

/// The precisions whose loss is measured, with the coarsest last. The others lose next to nothing.
inline constexpr std::array lossyPrecisions{Precision::Float8, Precision::Int8, Precision::Q8_0,
                                            Precision::Q6_K,   Precision::Q5_K, Precision::Q4_K};

/// What each of a model's matrix groups loses at each precision: its share of the mean KL divergence of the
/// next token from the model's own, in nats. The shares of different groups add up.
struct Losses {
    struct Group {
        /// The path of MatrixGroup::layer.
        std::string layer;
        std::string kind;
        /// In the order of `lossyPrecisions`.
        std::array<double, lossyPrecisions.size()> divergences{};

        bool operator==(const Group&) const = default;
        double at(Precision precision) const;
    };

    /// How many tokens they were measured on.
    int64_t tokens = 0;
    /// In the order of matrixGroupsOf(). Empty if nothing has been measured.
    std::vector<Group> groups;

    bool operator==(const Losses&) const = default;
    bool isEmpty() const { return groups.empty(); }
    /// Whether they were measured for just these groups.
    bool suit(const Outline& outline, const std::vector<MatrixGroup>& matrices) const;

    /// What each group loses under that layout. They must suit `matrices`.
    std::vector<double> under(const Layout& layout, const std::vector<MatrixGroup>& matrices) const;

    Json toJson() const;
    /// Empty if `view` is absent.
    static Losses fromJson(const JsonView& view);
};

/// Shares `total` out among groups, when only whole layers and whole kinds have been measured. It scales the
/// groups' `guesses` until they add up to both in proportion. `ofLayer` and `ofKind` give, for each group,
/// what its layer and its kind lose in all.
std::vector<double> shareOutLoss(const std::vector<MatrixGroup>& matrices, std::vector<double> guesses,
                                 const std::vector<double>& ofLayer, const std::vector<double>& ofKind,
                                 double total);

/// "0.0123", with three digits that count.
std::string formatLoss(double divergence);

}  // namespace layerlane
