#include <map>

#include "app/cli/commands.h"
#include "app/cli/job.h"
#include "app/cli/terminal.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/quality/mix.h"
#include "core/plan/stored_summary.h"

namespace layerlane::cli {
namespace {

/// A row for each layer or for each kind, in model order.
std::string lossTable(const Losses& losses, const char* heading, std::string Losses::Group::* key) {
    std::vector<Losses::Group> sums;
    std::map<std::string, size_t> positions;
    for (const Losses::Group& group : losses.groups) {
        const auto [position, isNew] = positions.try_emplace(group.*key, sums.size());
        if (isNew) sums.push_back({group.layer, group.kind});
        for (size_t index = 0; index < lossyPrecisions.size(); ++index)
            sums[position->second].divergences.at(index) += group.divergences.at(index);
    }
    std::vector<std::vector<std::string>> rows{{heading}};
    for (const Precision precision : lossyPrecisions) rows.front().push_back(typeName(precision));
    for (const Losses::Group& sum : sums) {
        rows.push_back({sum.*key});
        for (const double divergence : sum.divergences) rows.back().push_back(formatLoss(divergence));
    }
    return formatTable(rows, 1);
}

}  // namespace

int qualityCommand(const Options& options) {
    const int64_t size = parseSize(options.mixSize.value_or("0"));
    Job job(options);
    Project& project = job.project();
    const Outline& outline = job.model().outline();
    const Machine machine = job.machineToPlanFor();
    const bool choosesMix = options.mixSize || options.fitsLeastLoss;
    const bool hasOtherSamples = options.prompt || options.inputIds || options.chat || options.adapter;
    if (!choosesMix || hasOtherSamples || !project.losses.suit(outline, matrixGroupsOf(outline)))
        job.measureLosses();

    PlanRequest request = PlanRequest::of(project.workload);
    request.earlier = project.active().plan;
    std::optional<Mix> mix;
    if (choosesMix)
        mix = options.mixSize ? leastLossWithin(size, outline, project.losses, machine, request)
                              : leastLossInFastMemory(outline, project.losses, machine, request);
    job.saveProject(mix ? mix->plan : project.active().plan);
    if (options.json) {
        Json json = project.losses.toJson();
        if (mix)
            json["mix"] = {{"bytes", mix->bytes}, {"loss", mix->loss}, {"placements", planToJson(mix->plan)}};
        printJson(json);
        return exitDone;
    }
    print(concat(lossTable(project.losses, "layer", &Losses::Group::layer), "\n",
                 lossTable(project.losses, "kind", &Losses::Group::kind),
                 "\nEach figure is a share of the next token's KL divergence, measured on ",
                 project.losses.tokens, " tokens.\n", mix ? mix->describe() + "\n" : ""));
    return exitDone;
}

}  // namespace layerlane::cli
