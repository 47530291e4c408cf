#include "core/plan/model/workload.h"

#include <algorithm>

#include "core/plan/model/sampling_json.h"

namespace layerlane {

SymbolValues readSizes(const JsonView& view) {
    SymbolValues sizes;
    for (const JsonView& size : view.members()) sizes[size.key()] = size.integer();
    return sizes;
}

void Workload::adaptTo(Task task, int64_t positionLimit) {
    const Workload plain;
    if (prompt == plain.prompt) {
        if (task == Task::FillMask) prompt = "The capital of France is [MASK].";
        if (task == Task::ClassifyText) prompt = "A warm, funny and quietly moving film.";
        if (task == Task::TransformText) prompt = "translate English to German: The house is wonderful.";
    }
    // A transcript ends where the speech does, so it is given all the room that the model has.
    if (task == Task::Transcribe && maxNewTokens == plain.maxNewTokens) {
        maxNewTokens = std::min(positionLimit, RunShape::mostTokens);
        context = maxNewTokens;
    }
    // Such a decoder has no prompt, only the few tokens that open a transcript.
    if (task == Task::Transcribe && context == plain.context) context = maxNewTokens + 4;
    context = std::min(context, positionLimit);
}

RunShape Workload::plannedShape() const {
    return {batch,       context, 0,       false, batch > 1, routing, files.empty() ? SymbolValues() : sizes,
            chunkTokens, 0,       speedups};
}

RunShape Workload::timedShape() const {
    const int64_t generated = std::min(maxNewTokens, context - 1);
    return {batch,
            context - generated,
            generated,
            false,
            false,
            routing,
            files.empty() ? SymbolValues() : sizes,
            chunkTokens,
            0,
            speedups};
}

Json Workload::toJson() const {
    Json json = {{"prompt", prompt},
                 {"input_ids", inputIds},
                 {"max_new_tokens", maxNewTokens},
                 {"batch", batch},
                 {"context", context}};
    if (!morePrompts.empty()) json["more_prompts"] = morePrompts;
    if (warmUps > 0) json["warm_ups"] = warmUps;
    if (repeats > 1) json["repeats"] = repeats;
    if (sampling != Sampling()) json["sampling"] = samplingToJson(sampling);
    if (!files.empty()) json["files"] = files;
    if (chat) json["chat"] = true;
    if (!routing.isEmpty()) json["routing"] = routing.counts();
    if (!sizes.empty()) json["sizes"] = sizes;
    if (chunkTokens != RunShape::usualChunk) json["chunk"] = chunkTokens;
    speedups.addTo(json);
    return json;
}

Workload Workload::fromJson(const JsonView& view) {
    Workload workload;
    workload.prompt = view["prompt"].textOr(workload.prompt);
    if (view["input_ids"]) workload.inputIds = view["input_ids"].integers();
    workload.maxNewTokens = view["max_new_tokens"].integerOr(workload.maxNewTokens, 0, RunShape::mostTokens);
    workload.batch = view["batch"].integerOr(workload.batch, 1, RunShape::largestBatch);
    workload.context = view["context"].integerOr(workload.context, 1, RunShape::mostTokens);
    for (const JsonView& prompt : view["more_prompts"].elements())
        workload.morePrompts.push_back(prompt.text());
    workload.warmUps = view["warm_ups"].integerOr(0, 0, mostRepeats);
    workload.repeats = view["repeats"].integerOr(1, 1, mostRepeats);
    workload.sampling = readSampling(view["sampling"]);
    for (const JsonView& file : view["files"].elements()) workload.files.push_back(file.text());
    workload.chat = view["chat"].flagOr(false);
    workload.routing = Routing::fromJson(view);
    workload.sizes = readSizes(view["sizes"]);
    workload.chunkTokens = view["chunk"].integerOr(RunShape::usualChunk, 1, RunShape::mostTokens);
    workload.speedups = Speedups::fromJson(view);
    return workload;
}

}  // namespace layerlane
