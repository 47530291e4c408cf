#include "app/cli/conversation.h"

#include <iostream>

#include "core/base/platform/console.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/cost/fit.h"

namespace layerlane::cli {

SamplingChoices samplingChoicesOf(const Options& options) {
    return {options.temperature, options.topK, options.topP, options.minP, options.seed};
}

std::string describePlacing(const Job::Planned& planned, int64_t context) {
    const Fit fit(planned.layoutInMemory(), planned.machine, {});
    std::vector<std::string> lanes;
    for (const auto& [lane, use] : fit.lanes()) {
        if (use.weights > 0) lanes.push_back(concat(lane.label(), " ", formatBytes(use.weights)));
    }
    return concat("Weights: ", join(lanes, ", "), ". Context: ", context, " tokens.");
}

void remarkPiece(const std::string& text) {
    const bool isFaint = standardErrorIsTerminal() && !environmentVariable("NO_COLOR");
    std::cerr << concat(isFaint ? "\x1b[2m" : "", printable(text), isFaint ? "\x1b[0m" : "");
}

void remark(const std::string& text) {
    remarkPiece(text + "\n");
}

}  // namespace layerlane::cli
