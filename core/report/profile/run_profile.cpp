#include "core/report/profile/run_profile.h"

#include <algorithm>
#include <cmath>

namespace layerlane {
namespace {

Json timesToJson(const ModuleTimes& times) {
    Json json = {{"compute_seconds", toNanoseconds(times.compute)},
                 {"transfer_seconds", toNanoseconds(times.transfer)},
                 {"disk_seconds", toNanoseconds(times.disk)}};
    if (times.network > 0) json["network_seconds"] = toNanoseconds(times.network);
    return json;
}

ModuleTimes timesFromJson(const JsonView& view) {
    return {view["compute_seconds"].numberOr(0), view["transfer_seconds"].numberOr(0),
            view["disk_seconds"].numberOr(0), view["network_seconds"].numberOr(0)};
}

}  // namespace

ModuleTimes RunProfile::Entry::times(Phase phase) const {
    if (phase == Phase::Prompt) return prompt.dividedBy(static_cast<double>(std::max<int64_t>(prompts, 1)));
    return generation.dividedBy(static_cast<double>(std::max<int64_t>(generationSteps, 1)));
}

void RunProfile::add(const CallRecord& record) {
    if (record.module >= entries_.size() || !std::isfinite(record.times.total())) return;
    if (record.isOfForeseenToken()) return shareLastPass(record.round);
    Entry& entry = entries_[record.module];
    (record.step == 0 ? entry.prompt : entry.generation) += record.times;
    if (record.step != entry.lastStep || record.round != entry.lastRound)
        ++(record.step == 0 ? entry.prompts : entry.generationSteps);
    entry.memory = {std::max(entry.memory.weights, record.memory.weights),
                    std::max(entry.memory.cache, record.memory.cache),
                    std::max(entry.memory.activations, record.memory.activations)};
    entry.lastStep = record.step;
    entry.lastRound = record.round;
    hasPrompt_ = hasPrompt_ || record.step == 0;
    lastStep_ = std::max(lastStep_, record.step);
}

void RunProfile::shareLastPass(int64_t round) {
    const int64_t pass = entries_[rootModule].lastStep;
    for (Entry& entry : entries_) {
        if (entry.lastStep == pass && entry.lastRound == round) ++entry.generationSteps;
    }
}

RunProfile::Entry RunProfile::inclusive(const Outline& outline, ModuleId id) const {
    if (outline[id].role != ModuleRole::List) return entries_[id];
    Entry sum;
    for (const ModuleId child : outline[id].children) {
        const Entry part = inclusive(outline, child);
        sum.prompt += part.times(Phase::Prompt);
        sum.generation += part.times(Phase::Generation);
        sum.generationSteps = std::max(sum.generationSteps, part.generationSteps);
        sum.prompts = std::max(sum.prompts, part.prompts);
        sum.memory = {sum.memory.weights + part.memory.weights, sum.memory.cache + part.memory.cache,
                      std::max(sum.memory.activations, part.memory.activations)};
        sum.lastStep = std::max(sum.lastStep, part.lastStep);
    }
    // Means were summed, since in the middle of a step some children have run once more than others.
    sum.prompt = sum.prompt.dividedBy(1 / static_cast<double>(std::max<int64_t>(sum.prompts, 1)));
    sum.generation =
        sum.generation.dividedBy(1 / static_cast<double>(std::max<int64_t>(sum.generationSteps, 1)));
    return sum;
}

Json entryToJson(const RunProfile::Entry& entry) {
    const ModuleTimes whole = entry.wholeRun();
    return {{"compute_seconds", toNanoseconds(whole.compute)},
            {"wait_seconds", toNanoseconds(whole.wait())},
            {"peak_bytes", entry.memory.total()},
            {"weight_bytes", entry.memory.weights},
            {"cache_bytes", entry.memory.cache},
            {"activation_bytes", entry.memory.activations},
            {"prompt", timesToJson(entry.times(Phase::Prompt))},
            {"per_token", timesToJson(entry.times(Phase::Generation))},
            {"generation_steps", entry.generationSteps}};
}

RunProfile RunProfile::fromJson(const JsonView& view, const Outline& outline) {
    RunProfile profile(outline.size());
    for (const JsonView& item : view.elements()) {
        const auto id = outline.find(item["path"].text());
        if (!id) continue;
        const int64_t steps = item["generation_steps"].integerOr(0);
        const ModuleTimes token = timesFromJson(item["per_token"]);
        const auto count = static_cast<double>(steps);
        profile.entries_[*id] = {
            timesFromJson(item["prompt"]),
            {token.compute * count, token.transfer * count, token.disk * count, token.network * count},
            steps,
            {item["weight_bytes"].integerOr(0), item["cache_bytes"].integerOr(0),
             item["activation_bytes"].integerOr(0)},
            steps};
        profile.hasPrompt_ = profile.hasPrompt_ || profile.entries_[*id].prompt.total() > 0;
        profile.lastStep_ = std::max(profile.lastStep_, steps);
    }
    return profile;
}

}  // namespace layerlane
