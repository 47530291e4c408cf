#include "core/plan/workload.h"

#include <algorithm>

namespace layerlane {

RunShape Workload::plannedShape() const {
    return {batch, context, 0, false, batch > 1};
}

RunShape Workload::timedShape() const {
    const int64_t generated = std::min(maxNewTokens, context - 1);
    return {batch, context - generated, generated};
}

Json Workload::toJson() const {
    return {{"prompt", prompt},
            {"input_ids", inputIds},
            {"max_new_tokens", maxNewTokens},
            {"batch", batch},
            {"context", context}};
}

Workload Workload::fromJson(const JsonView& view) {
    Workload workload;
    workload.prompt = view["prompt"].textOr(workload.prompt);
    if (view["input_ids"]) workload.inputIds = view["input_ids"].integers();
    workload.maxNewTokens = view["max_new_tokens"].integerOr(workload.maxNewTokens, 0, RunShape::mostTokens);
    workload.batch = view["batch"].integerOr(workload.batch, 1, RunShape::largestBatch);
    workload.context = view["context"].integerOr(workload.context, 1, RunShape::mostTokens);
    return workload;
}

}  // namespace layerlane
