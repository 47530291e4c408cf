#include "core/plan/model_summary.h"

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {

std::string ModelSummary::describe() const {
    const OutlineModule& root = outline[rootModule];
    return concat(root.className, " (built in), ", formatCount(root.parameters), " parameters, ",
                  formatBytes(root.bytes), " in ", dtype, randomWeights ? ", random weights" : "");
}

Json ModelSummary::toJson() const {
    return {{"model_type", modelType},         {"dtype", dtype},
            {"vocabulary", vocabulary},        {"position_limit", positionLimit},
            {"random_weights", randomWeights}, {"why_it_cannot_run", whyItCannotRun},
            {"modules", outline.toJson()}};
}

ModelSummary ModelSummary::fromJson(const JsonView& view) {
    return {view["model_type"].text(),         view["dtype"].text(),
            view["vocabulary"].integer(),      view["position_limit"].integer(),
            view["random_weights"].flag(),     view["why_it_cannot_run"].text(),
            Outline::fromJson(view["modules"])};
}

}  // namespace layerlane
