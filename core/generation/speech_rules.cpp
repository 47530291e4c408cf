#include "core/generation/speech_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/generation/language_codes.h"

namespace layerlane {
namespace {

std::vector<int64_t> readLanguageTokens(const JsonView& settings, int64_t lastId) {
    std::vector<int64_t> tokens;
    for (const JsonView& language : settings["lang_to_id"].members())
        tokens.push_back(language.integer(0, lastId));
    return tokens;
}

/// The language may be given as its token, its code or its English name.
int64_t readChosenLanguage(const JsonView& settings, int64_t lastId) {
    const JsonView language = settings["language"];
    const std::string name = lowered(language.text());
    for (const std::string& spelling : {name, concat("<|", languageCodeOf(name), "|>")}) {
        if (const JsonView token = settings["lang_to_id"][spelling]) return token.integer(0, lastId);
    }
    language.expect("a language that 'lang_to_id' has a token for");
}

/// From `language` and `task`, which take the place of `forced_decoder_ids`.
Opening readNamedOpening(const JsonView& settings, int64_t lastId) {
    Opening opening{settings["language"] ? std::vector{readChosenLanguage(settings, lastId)}
                                         : readLanguageTokens(settings, lastId)};
    if (opening.front().empty()) opening.clear();
    const JsonView task = settings["task"];
    if (const JsonView token = settings["task_to_id"][task.textOr("transcribe")]) {
        opening.push_back({token.integer(0, lastId)});
    } else if (task) {
        task.expect("a task that 'task_to_id' has a token for");
    }
    return opening;
}

Opening readForcedOpening(const JsonView& settings, const JsonView& forced, int64_t lastId) {
    const std::vector<int64_t> languages = readLanguageTokens(settings, lastId);
    Opening opening;
    int64_t position = 0;
    for (const JsonView& entry : forced.elements()) {
        const std::vector<JsonView> pair = entry.elements();
        if (pair.size() != 2 || pair[0].integer() != ++position)
            entry.expect("the next position and its token");
        if (pair[1]) {
            opening.push_back({pair[1].integer(0, lastId)});
        } else if (position == 1 && !languages.empty()) {
            opening.push_back(languages);
        }
    }
    if (opening.empty() && !languages.empty()) opening.push_back(languages);
    return opening;
}

/// Whether the timestamps together are likelier than any one other token.
bool isTimestampDue(std::span<const float> others, std::span<const float> timestamps) {
    const double likeliest = std::ranges::max(others);
    if (std::isinf(likeliest)) return likeliest < 0;
    double weight = 0;
    for (const float score : timestamps) weight += std::exp(score - likeliest);
    return weight > 1;
}

}  // namespace

SpeechRules SpeechRules::read(const JsonView& settings, const JsonView& config, int64_t vocabulary) {
    const int64_t lastId = vocabulary - 1;
    SpeechRules rules;
    for (const char* key : {"language", "task"}) {
        if (settings[key]) rules.keys.emplace_back(key);
    }
    if (rules.keys.empty()) {
        const char* key = "forced_decoder_ids";
        const JsonView forced = settings[key] ? settings[key] : config[key];
        rules.timedOpening = readForcedOpening(settings, forced, lastId);
        if (forced) rules.keys.emplace_back(key);
    } else {
        rules.timedOpening = readNamedOpening(settings, lastId);
    }
    rules.plainOpening = rules.timedOpening;
    if (const JsonView token = settings["no_timestamps_token_id"]) {
        const std::vector<int64_t> plain{token.integer(0, lastId)};
        if (!rules.timedOpening.empty() && rules.timedOpening.back() == plain) {
            rules.timedOpening.pop_back();
        } else {
            rules.plainOpening.push_back(plain);
        }
        if (plain.front() < lastId) rules.firstTimestamp = plain.front() + 1;
    }
    if (const JsonView asked = settings["return_timestamps"]; asked.flagOr(false)) {
        if (!rules.firstTimestamp)
            asked.fail("needs timestamps after 'no_timestamps_token_id'. Take it out.");
        rules.isAlwaysTimed = true;
        rules.keys.push_back(asked.key());
    }
    if (const JsonView latest = settings["max_initial_timestamp_index"])
        rules.latestStart = std::min(latest.integer(), lastId);
    if (const Json& end = settings["eos_token_id"].json(); end.is_number_integer())
        rules.endOfText = std::clamp<int64_t>(end.get<int64_t>(), 0, lastId);
    if (settings["condition_on_prev_tokens"].flagOr(false))
        rules.whyNotLong =
            "The generation config has 'condition_on_prev_tokens', which is not built in. Take it out.";
    return rules;
}

void SpeechRules::applyTimestampRules(std::span<float> scores, std::span<const int64_t> written) const {
    if (!firstTimestamp) return;
    const int64_t first = *firstTimestamp;
    const int64_t end = std::ssize(scores);
    const auto bar = [&](int64_t from, int64_t to) {
        std::fill(scores.begin() + std::min(from, end), scores.begin() + std::min(to, end),
                  -std::numeric_limits<float>::infinity());
    };
    const auto isTimestamp = [&](int64_t id) { return id >= first; };
    bar(first - 1, first);  // This is the token that asks for no timestamps.
    if (written.empty()) {
        bar(0, first);
        if (latestStart) bar(first + *latestStart + 1, end);
    } else {
        const bool followsTimestamp = isTimestamp(written.back());
        const bool endsPassage =
            followsTimestamp && written.size() > 1 && !isTimestamp(written[written.size() - 2]);
        if (endsPassage) bar(0, endOfText);
        if (followsTimestamp && !endsPassage) bar(first, end);
        // A passage may start when the last one ended, but must itself take some time.
        const auto backwards = std::views::reverse(written);
        if (const auto last = std::ranges::find_if(backwards, isTimestamp); last != backwards.end())
            bar(first, endsPassage ? *last : *last + 1);
    }
    if (isTimestampDue(scores.first(first), scores.subspan(first))) bar(0, first);
}

WindowCut WindowCut::of(std::span<const int64_t> written, int64_t firstTimestamp) {
    // The encoder halves the number of frames, and a timestamp counts its positions.
    constexpr int64_t framesPerTimestamp = 2;
    const auto isTimestamp = [&](size_t index) { return written[index] >= firstTimestamp; };
    const size_t count = written.size();
    // One timestamp alone at the end says that nothing more is spoken in the window.
    if (count >= 2 && isTimestamp(count - 1) && !isTimestamp(count - 2)) return {count};
    for (size_t end = count; end >= 2; --end) {
        if (isTimestamp(end - 2) && isTimestamp(end - 1))
            return {end, std::max<int64_t>(written[end - 2] - firstTimestamp, 1) * framesPerTimestamp};
    }
    return {count};
}

}  // namespace layerlane
