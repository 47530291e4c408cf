#include "core/plan/project/conversation.h"

#include <array>

#include "core/base/enum_names.h"
#include "core/plan/model/sampling_json.h"

namespace layerlane {
namespace {

// In the order of Exchange::Ending's values.
constexpr std::array<std::string_view, 6> endingNames{"stop_token",   "stop_string", "length",
                                                      "context_full", "interrupted", "failed"};

Json exchangeToJson(const Exchange& exchange) {
    Json json = {{"user", exchange.question}};
    if (!exchange.reasoning.empty()) json["reasoning"] = exchange.reasoning;
    json["assistant"] = exchange.answer;
    json["ending"] = endingNames.at(static_cast<size_t>(exchange.ending));
    if (exchange.isLeftOut) json["left_out"] = true;
    if (const auto& figures = exchange.figures) {
        json["figures"] = {{"prompt_tokens", figures->promptTokens},
                           {"cached_tokens", figures->cachedTokens},
                           {"new_tokens", figures->newTokens},
                           {"prefill_seconds", figures->promptSeconds},
                           {"seconds_per_token", figures->secondsPerToken},
                           {"simulated", figures->simulated}};
    }
    return json;
}

Exchange::Figures readFigures(const JsonView& view) {
    const auto count = [&](const char* key) { return view[key].integerOr(0, 0, int64_t{1} << 40); };
    return {count("prompt_tokens"),
            count("cached_tokens"),
            count("new_tokens"),
            view["prefill_seconds"].numberOr(0),
            view["seconds_per_token"].numberOr(0),
            view["simulated"].flagOr(false)};
}

Exchange readExchange(const JsonView& view) {
    const auto ending = enumNamed<Exchange::Ending>(endingNames, view["ending"].textOr("stop_token"));
    if (!ending)
        view["ending"].expect("stop_token, stop_string, length, context_full, interrupted or failed");
    return {view["user"].text(),
            view["assistant"].textOr(""),
            view["reasoning"].textOr(""),
            *ending,
            view["figures"] ? std::optional(readFigures(view["figures"])) : std::nullopt,
            view["left_out"].flagOr(false)};
}

}  // namespace

std::vector<ChatMessage> Conversation::messages() const {
    std::vector<ChatMessage> all;
    if (!settings.systemPrompt.empty()) all.push_back({"system", settings.systemPrompt});
    for (const Exchange& exchange : exchanges) {
        const bool isLast = &exchange == &exchanges.back();
        if (!isLast && !exchange.isRemembered()) continue;
        all.push_back({"user", exchange.question});
        if (!isLast) all.push_back({"assistant", exchange.answer, exchange.reasoning});
    }
    return all;
}

Json Conversation::toJson() const {
    Json json = Json::object();
    if (!settings.systemPrompt.empty()) json["system"] = settings.systemPrompt;
    if (settings.sampling) {
        json["sampling"] = samplingToJson(*settings.sampling);
        if (!settings.keepsSeed) json["sampling"].erase("seed");
    }
    if (settings.maxNewTokens > 0) json["max_new_tokens"] = settings.maxNewTokens;
    for (const Exchange& exchange : exchanges) json["turns"].push_back(exchangeToJson(exchange));
    return json;
}

Conversation Conversation::fromJson(const JsonView& view) {
    const JsonView sampling = view["sampling"];
    Conversation conversation{
        {view["system"].textOr(""), sampling ? std::optional(readSampling(sampling)) : std::nullopt,
         static_cast<bool>(sampling["seed"]), view["max_new_tokens"].integerOr(0, 0, RunShape::mostTokens)}};
    for (const JsonView& turn : view["turns"].elements())
        conversation.exchanges.push_back(readExchange(turn));
    return conversation;
}

}  // namespace layerlane
