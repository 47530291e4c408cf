#include "core/report/profile/run_result.h"

#include <algorithm>
#include <limits>

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {

namespace {

void addAnswers(Json& holder, const std::vector<RunResult::Answer>& answers) {
    for (const RunResult::Answer& answer : answers) {
        Json choices = Json::array();
        for (const RunResult::Choice& choice : answer)
            choices.push_back(
                {{"id", choice.id}, {"label", choice.label}, {"probability", choice.probability}});
        holder["answers"].push_back(std::move(choices));
    }
}

std::vector<RunResult::Answer> answersIn(const JsonView& holder) {
    std::vector<RunResult::Answer> answers;
    for (const JsonView& choices : holder["answers"].elements()) {
        RunResult::Answer& answer = answers.emplace_back();
        for (const JsonView& choice : choices.elements())
            answer.push_back(
                {choice["id"].integer(), choice["label"].text(), choice["probability"].number()});
    }
    return answers;
}

const char* keyOfNumbers(Task task) {
    return embeds(task) ? "embedding" : "scores";
}

void addNumbers(Json& holder, Task task, const std::vector<double>& numbers) {
    if (!numbers.empty()) holder[keyOfNumbers(task)] = numbers;
}

std::vector<double> numbersIn(const JsonView& holder, Task task) {
    std::vector<double> numbers;
    // JSON has null for what is not finite.
    for (const JsonView& number : holder[keyOfNumbers(task)].elements())
        numbers.push_back(number.numberOr(std::numeric_limits<double>::quiet_NaN()));
    return numbers;
}

}  // namespace

std::string RunResult::Sample::inWords() const {
    return text.value_or(joinIntegers(tokens, ","));
}

RunShape RunResult::shape() const {
    const int64_t given = hasEncoderAndDecoder(task) ? 1 : promptTokens;
    int64_t generated = 0;
    for (const Sample& sample : samples) generated = std::max(generated, sample.newTokens);
    for (const auto& sequence : sequences) {
        if (samples.empty()) generated = std::max(generated, std::ssize(sequence) - given);
    }
    if (decoding) generated /= decoding->windows;
    return {std::max<int64_t>(std::ssize(sequences), 1),
            std::clamp<int64_t>(promptTokens, 1, RunShape::mostTokens),
            generated,
            false,
            false,
            routing,
            sizes,
            chunkTokens,
            cachedTokens,
            speedups};
}

std::string RunResult::output() const {
    if (samples.empty()) return text.value_or(sequences.empty() ? "" : joinIntegers(sequences.front(), ","));
    std::vector<std::string> texts;
    texts.reserve(samples.size());
    for (const Sample& sample : samples) texts.push_back(sample.inWords());
    return join(texts, betweenSamples);
}

std::string RunResult::describeInput() const {
    if (task == Task::RunGraph) return "input";
    if (takesFiles(task)) return readsPictures(task) ? "picture" : "sound";
    if (cachedTokens > 0)
        return concat(promptTokens - cachedTokens, " new tokens of the ", promptTokens, "-token prompt");
    return concat(promptTokens, "-token prompt");
}

std::string RunResult::describe() const {
    std::string line;
    if (prefillSeconds > 0) line = concat(formatSeconds(prefillSeconds), " for the ", describeInput());
    if (secondsPerToken)
        line += concat(line.empty() ? "" : ", then ", formatSeconds(*secondsPerToken), " per token");
    if (diskBytesPerToken > 0)
        line += concat(", reading ", formatBytes(diskBytesPerToken),
                       drafts.accepted > 0 ? " for each" : " each time");
    if (networkShare > 0) line += concat(", ", formatNumber(100 * networkShare), "% of it on the network");
    return line;
}

std::string RunResult::describeDecoding() const {
    if (!decoding) return "";
    std::vector<StopReason> reasons;
    if (samples.empty() && stopReason) reasons.push_back(*stopReason);
    for (const Sample& sample : samples) {
        if (sample.stopReason) reasons.push_back(*sample.stopReason);
    }
    return std::string(trimmed(concat(describeStopReasons(reasons), " ", decoding->describe())));
}

Json RunResult::toJson() const {
    Json json = {{"figures", kindOfFigures()},
                 {"text", text ? Json(*text) : Json()},
                 {"token_ids", sequences.empty() ? Json::array() : Json(sequences.front())},
                 {"prompt_tokens", promptTokens},
                 {"prefill_seconds", prefillSeconds},
                 {"seconds_per_token", secondsPerToken ? Json(*secondsPerToken) : Json()},
                 {"disk_bytes_per_token", diskBytesPerToken},
                 {"peak_bytes", bytesByLaneToJson(peakBytes)},
                 {"swapped_bytes", swappedBytes},
                 {"non_finite_logits", nonFinite},
                 {"task", nameOf(task)},
                 {"fused", fused},
                 {"stop_reason", stopReasonToJson(stopReason)},
                 {"passes", passes},
                 {"drafts", drafts.toJson()},
                 {"threads", threads},
                 {"most_threads", mostThreads},
                 {"decoding", decoding ? decoding->toJson() : Json()}};
    addAnswers(json, answers);
    addNumbers(json, task, numbers);
    routing.addTo(json);
    speedups.addTo(json);
    if (!sizes.empty()) json["sizes"] = sizes;
    if (chunkTokens != RunShape::usualChunk) json["chunk"] = chunkTokens;
    if (cachedTokens > 0) json["cached_tokens"] = cachedTokens;
    if (networkShare > 0) json["network_share"] = networkShare;
    if (sequences.size() > 1) json["sequences"] = sequences;
    if (firstNonFinite) json["first_non_finite_module"] = *firstNonFinite;
    for (const Sample& sample : samples) {
        json["samples"].push_back({{"text", sample.text ? Json(*sample.text) : Json()},
                                   {"token_ids", sample.tokens},
                                   {"new_tokens", sample.newTokens},
                                   {"stop_reason", stopReasonToJson(sample.stopReason)}});
        addAnswers(json["samples"].back(), sample.answers);
        addNumbers(json["samples"].back(), task, sample.numbers);
    }
    return json;
}

RunResult RunResult::fromJson(const JsonView& view) {
    RunResult result;
    for (const JsonView& row : view["sequences"].elements()) result.sequences.push_back(row.integers());
    if (result.sequences.empty()) result.sequences.push_back(view["token_ids"].integers());
    if (view["text"]) result.text = view["text"].text();
    result.promptTokens = view["prompt_tokens"].integerOr(0);
    result.chunkTokens = view["chunk"].integerOr(RunShape::usualChunk, 1, RunShape::mostTokens);
    result.cachedTokens = view["cached_tokens"].integerOr(0);
    result.prefillSeconds = view["prefill_seconds"].numberOr(0);
    if (view["seconds_per_token"]) result.secondsPerToken = view["seconds_per_token"].number();
    result.diskBytesPerToken = view["disk_bytes_per_token"].integerOr(0);
    result.peakBytes = readBytesByLane(view["peak_bytes"]);
    result.swappedBytes = view["swapped_bytes"].integerOr(0);
    result.simulated = view["figures"].textOr("") == "simulated";
    result.nonFinite = view["non_finite_logits"].flagOr(false);
    if (const JsonView module = view["first_non_finite_module"]) result.firstNonFinite = module.text();
    result.task = readTask(view["task"]);
    for (const JsonView& sample : view["samples"].elements()) {
        result.samples.push_back(
            {sample["token_ids"].integers(), sample["new_tokens"].integer(0, RunShape::mostTokens),
             sample["text"] ? std::optional(sample["text"].text()) : std::nullopt, answersIn(sample),
             readStopReason(sample["stop_reason"]), numbersIn(sample, result.task)});
    }
    result.numbers = numbersIn(view, result.task);
    result.answers = answersIn(view);
    result.routing = Routing::fromJson(view);
    result.speedups = Speedups::fromJson(view);
    result.passes = view["passes"].integerOr(0);
    result.drafts = DraftReport::fromJson(view["drafts"]);
    result.threads = static_cast<int>(view["threads"].integerOr(0, 0, INT32_MAX));
    result.mostThreads = static_cast<int>(view["most_threads"].integerOr(0, 0, INT32_MAX));
    result.networkShare = view["network_share"].numberOr(0);
    result.sizes = readSizes(view["sizes"]);
    result.fused = view["fused"].flagOr(false);
    if (view["decoding"]) result.decoding = DecodingReport::fromJson(view["decoding"]);
    result.stopReason = readStopReason(view["stop_reason"]);
    return result;
}

Json runReport(const RunResult& result, const RunProfile& profile, const Layout& layout,
               const Prediction& prediction, const std::vector<ModuleId>& modules) {
    Json list = Json::array();
    for (const ModuleId id : modules) {
        const RunProfile::Entry entry = profile.inclusive(layout.outline(), id);
        if (!entry.ran()) continue;
        Json item = {{"path", layout.outline()[id].path},
                     {"lane", layout.laneKeyOf(id)},
                     {"runs_on", layout[id].runsOn.key()}};
        item.update(entryToJson(entry));
        item["predicted"] = {{"prefill_seconds", toNanoseconds(prediction.prompt.modules[id].total())},
                             {"seconds_per_token", toNanoseconds(prediction.token.modules[id].total())}};
        list.push_back(std::move(item));
    }
    Json report = result.toJson();
    report["predicted"] = prediction.toJson();
    report["modules"] = std::move(list);
    return report;
}

Json storedReport(const RunResult& result, const RunProfile& profile, const Layout& layout,
                  const Prediction& prediction, const std::string& conditions) {
    std::vector<ModuleId> kept = layout.outline().layers();
    if (kept.front() != rootModule) kept.insert(kept.begin(), rootModule);
    Json report = {{"conditions", conditions}, {"model_bytes", layout.outline()[rootModule].bytes}};
    report.update(runReport(result, profile, layout, prediction, kept));
    // They would be most of the project's file.
    if (embeds(result.task)) {
        report.erase(keyOfNumbers(result.task));
        for (size_t index = 0; index < result.samples.size(); ++index)
            report["samples"][index].erase(keyOfNumbers(result.task));
    }
    return report;
}

}  // namespace layerlane
