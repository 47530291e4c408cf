#include "core/generation/generation_config.h"

#include <algorithm>

namespace layerlane {
namespace {

void refuseWhatIsNotBuiltIn(const JsonView& settings, Task task) {
    const auto refuseIf = [&](bool isAsked, const char* key, const std::string& what) {
        if (isAsked)
            settings[key].fail("asks for " + what + ", which is not built in. Take it out to run without.");
    };
    const auto refuseAny = [&](const char* key, const std::string& what) {
        refuseIf(static_cast<bool>(settings[key]), key, what);
    };
    refuseIf(settings["guidance_scale"].numberOr(1) != 1, "guidance_scale", "classifier-free guidance");
    refuseIf(settings["token_healing"].flagOr(false), "token_healing", "token healing");
    refuseIf(settings["cache_implementation"].textOr("") == "quantized", "cache_implementation",
             "a quantised cache");
    refuseAny("watermarking_config", "a watermark");
    refuseAny("dola_layers", "decoding by contrasting layers");
    refuseAny("constraints", "constrained beam search");
    refuseAny("force_words_ids", "constrained beam search");
    // The tokens would then depend on the plan.
    refuseAny("max_time", "a limit on the time");
    if (task == Task::Transcribe) refuseAny("no_speech_threshold", "skipping windows that seem silent");
}

std::vector<std::string> readSearchKeys(const JsonView& settings) {
    std::vector<std::string> keys;
    if (settings["do_sample"].flagOr(false)) keys.emplace_back("do_sample");
    if (settings["num_beams"].numberOr(1) > 1) keys.emplace_back("num_beams");
    if (settings["penalty_alpha"].numberOr(0) > 0) keys.emplace_back("penalty_alpha");
    return keys;
}

std::vector<std::string> readSamplingKeys(const JsonView& settings) {
    std::vector<std::string> keys;
    for (const char* key :
         {"temperature", "top_k", "top_p", "top_h", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff"}) {
        if (settings[key]) keys.emplace_back(key);
    }
    return keys;
}

std::vector<std::string> readStopStrings(const JsonView& value) {
    std::vector<std::string> strings;
    for (const JsonView& each : value.json().is_string() ? std::vector{value} : value.elements()) {
        constexpr size_t mostBytes = 1000;
        strings.push_back(each.text());
        if (strings.back().empty() || strings.back().size() > mostBytes)
            each.expect("text of 1 to 1000 bytes");
    }
    return strings;
}

}  // namespace

GenerationConfig GenerationConfig::read(const JsonView& settings, const JsonView& config,
                                        const TokenSpace& space, Task task) {
    refuseWhatIsNotBuiltIn(settings, task);
    GenerationConfig result{.rules = readTokenRules(settings, space),
                            .stopStrings = readStopStrings(settings["stop_strings"]),
                            .searchKeys = readSearchKeys(settings),
                            .samplingKeys = readSamplingKeys(settings)};
    if (const JsonView start = settings["decoder_start_token_id"]; start && hasEncoderAndDecoder(task))
        result.startToken = start.integer(0, space.vocabulary - 1);
    if (task == Task::Transcribe) result.speech = SpeechRules::read(settings, config, space.vocabulary);
    return result;
}

DecodingReport GenerationConfig::reportFor(const Sampling& sampling) const {
    DecodingReport report{sampling, speech ? speech->keys : std::vector<std::string>(), searchKeys};
    for (const TokenRule& rule : rules) {
        if (!rule.key.empty()) report.rules.push_back(rule.key);
    }
    if (!stopStrings.empty()) report.rules.emplace_back("stop_strings");
    if (!sampling.isGreedy()) {
        std::erase(report.overridden, "do_sample");
        report.overridden.insert(report.overridden.end(), samplingKeys.begin(), samplingKeys.end());
    }
    return report;
}

}  // namespace layerlane
