#include "core/plan/quality/mix.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/planners/planner.h"

namespace layerlane {
namespace {

/// Only types that GGUF has, so that llama.cpp can make the same mix. The smallest comes first.
constexpr std::array mixedPrecisions{Precision::Q4_K, Precision::Q5_K, Precision::Q6_K, Precision::Q8_0,
                                     Precision::Model};

class Mixer {
public:
    Mixer(const Outline& outline, const Losses& losses, const Machine& machine, const PlanRequest& request)
        : outline_(outline),
          machine_(machine),
          request_(request),
          matrices_(matrixGroupsOf(outline)),
          mostBytes_(outline[rootModule].bytes) {
        if (!losses.suit(outline, matrices_))
            throw InputError(
                "What this model loses at each precision has not been measured. Measure it first.");
        for (const ModuleId part : outline.dormantParts()) mostBytes_ -= outline[part].bytes;
        leastBytes_ = mostBytes_;
        for (size_t group = 0; group < matrices_.size(); ++group) {
            std::vector<Option>& options = options_.emplace_back();
            for (const Precision precision : mixedPrecisions) {
                const int64_t bytes = matrices_[group].bytesAs(outline, precision);
                // Where two give the same type, the finer name is the truer one.
                if (!options.empty() && options.back().bytes == bytes) options.pop_back();
                options.push_back({precision, bytes, losses.groups[group].at(precision)});
            }
            leastBytes_ -= options.back().bytes - options.front().bytes;
        }
    }

    int64_t leastBytes() const { return leastBytes_; }
    int64_t mostBytes() const { return mostBytes_; }

    Mix within(int64_t bytes) const {
        const std::vector<size_t> chosen = choose(bytes - leastBytes_);
        std::vector<Placement> placements = request_.earlier.entries().empty()
                                                ? std::vector<Placement>(outline_.size())
                                                : Layout(outline_, request_.earlier).placements();
        for (Placement& placement : placements) placement.precision = Precision::Model;
        Mix mix{.bytes = leastBytes_};
        for (size_t group = 0; group < chosen.size(); ++group) {
            const Option& option = options_[group][chosen[group]];
            mix.bytes += option.bytes - options_[group].front().bytes;
            mix.loss += option.loss;
            for (const ModuleId id : matrices_[group].modules) placements[id].precision = option.precision;
        }
        PlanRequest request = request_;
        request.earlier = Layout::of(outline_, std::move(placements)).toPlan();
        mix.plan = makePlan(outline_, machine_, request);
        const Layout layout(outline_, mix.plan);
        mix.residence = residenceOf(layout, Fit(layout, machine_, request.fitShape));
        return mix;
    }

private:
    struct Option {
        Precision precision = Precision::Model;
        int64_t bytes = 0;
        double loss = 0;
    };

    /// Starts from the smallest, and spends `room` on whichever step saves most loss for each byte.
    std::vector<size_t> choose(int64_t room) const {
        std::vector<size_t> chosen(options_.size());
        for (;;) {
            double bestGain = -1;
            std::pair<size_t, size_t> best;
            for (size_t group = 0; group < options_.size(); ++group) {
                const Option& now = options_[group][chosen[group]];
                for (size_t finer = chosen[group] + 1; finer < options_[group].size(); ++finer) {
                    const Option& next = options_[group][finer];
                    const double gain = (now.loss - next.loss) / static_cast<double>(next.bytes - now.bytes);
                    if (next.bytes - now.bytes > room || gain < 0 || gain <= bestGain) continue;
                    bestGain = gain;
                    best = {group, finer};
                }
            }
            if (bestGain < 0) return chosen;
            const auto [group, finer] = best;
            room -= options_[group][finer].bytes - options_[group][chosen[group]].bytes;
            chosen[group] = finer;
        }
    }

    const Outline& outline_;
    const Machine& machine_;
    const PlanRequest& request_;
    std::vector<MatrixGroup> matrices_;
    /// For each group, from the smallest to the largest.
    std::vector<std::vector<Option>> options_;
    int64_t mostBytes_;
    int64_t leastBytes_ = 0;
};

}  // namespace

std::string Mix::describe() const {
    const std::string figures =
        concat(formatBytes(bytes), ", with a KL divergence of about ", formatLoss(loss));
    if (residence >= Residence::Disk)
        return concat("The mix does not fit in memory. It takes ", figures, ".");
    return concat("The mix fits ", residence == Residence::GpusAndRam ? "in " : "",
                  describeResidence(residence), ". It takes ", figures, ".");
}

Mix leastLossWithin(int64_t bytes, const Outline& outline, const Losses& losses, const Machine& machine,
                    const PlanRequest& request) {
    const Mixer mixer(outline, losses, machine, request);
    if (bytes < mixer.leastBytes())
        throw InputError(concat("The smallest mix takes ", formatBytes(mixer.leastBytes()),
                                ", which is more than ", formatBytes(bytes), "."));
    return mixer.within(bytes);
}

Mix leastLossInFastMemory(const Outline& outline, const Losses& losses, const Machine& machine,
                          const PlanRequest& request) {
    constexpr int halvings = 8;
    const Mixer mixer(outline, losses, machine, request);
    Mix best = mixer.within(mixer.leastBytes());
    if (best.residence >= Residence::Disk) return best;
    const Residence slowest = best.residence == Residence::Gpus ? Residence::Gpus : Residence::Ram;
    if (Mix whole = mixer.within(mixer.mostBytes()); whole.residence <= slowest) return whole;
    int64_t enough = mixer.leastBytes();
    int64_t tooMany = mixer.mostBytes();
    for (int step = 0; step < halvings; ++step) {
        const int64_t bytes = (enough + tooMany) / 2;
        Mix mix = mixer.within(bytes);
        (mix.residence <= slowest ? enough : tooMany) = bytes;
        if (mix.residence <= slowest && mix.loss <= best.loss) best = std::move(mix);
    }
    return best;
}

}  // namespace layerlane
