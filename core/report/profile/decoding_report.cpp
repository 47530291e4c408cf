#include "core/report/profile/decoding_report.h"

#include <algorithm>
#include <array>

#include "core/base/enum_names.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

// Both are in the order of StopReason's values.
constexpr std::array<std::string_view, 4> stopReasonNames{"stop_token", "stop_string", "length",
                                                          "interrupted"};
constexpr std::array stopReasonPhrases{"at the model's stop token", "at one of the model's stop strings",
                                       "at the limit of new tokens", "on request"};

std::vector<std::string> readKeyNames(const JsonView& list) {
    std::vector<std::string> names;
    for (const JsonView& name : list.elements()) names.push_back(name.text());
    return names;
}

std::string describeSampling(const Sampling& sampling) {
    if (sampling.isGreedy()) return "Decoded greedily";
    return concat("Sampled at temperature ", formatNumber(sampling.temperature),
                  sampling.topK > 0 ? concat(", top-k ", sampling.topK) : "",
                  sampling.topP < 1 ? concat(", top-p ", formatNumber(sampling.topP)) : "",
                  sampling.minP > 0 ? concat(", min-p ", formatNumber(sampling.minP)) : "", " and seed ",
                  sampling.seed);
}

}  // namespace

Json stopReasonToJson(std::optional<StopReason> reason) {
    return reason ? Json(stopReasonNames.at(static_cast<size_t>(*reason))) : Json();
}

std::optional<StopReason> readStopReason(const JsonView& view) {
    return enumNamed<StopReason>(stopReasonNames, view.textOr(""));
}

std::string DecodingReport::describe() const {
    return concat(describeSampling(sampling), windows > 1 ? concat(", in ", windows, " windows") : "",
                  overridden.empty() ? "" : concat(", in place of the model's ", join(overridden, ", ")),
                  rules.empty() ? "" : concat(", with the model's ", join(rules, ", ")), ".");
}

Json DecodingReport::toJson() const {
    Json json = {{"method", sampling.isGreedy() ? "greedy" : "sampling"}};
    if (!sampling.isGreedy()) {
        json.update({{"temperature", sampling.temperature},
                     {"top_k", sampling.topK},
                     {"top_p", sampling.topP},
                     {"seed", sampling.seed}});
        if (sampling.minP > 0) json["min_p"] = sampling.minP;
    }
    json.update({{"rules", rules}, {"overridden", overridden}});
    if (windows > 1) json["windows"] = windows;
    return json;
}

DecodingReport DecodingReport::fromJson(const JsonView& view) {
    return {{view["temperature"].numberOr(0), view["top_k"].integerOr(0), view["top_p"].numberOr(1),
             view["seed"].integerOr(0), view["min_p"].numberOr(0)},
            readKeyNames(view["rules"]),
            readKeyNames(view["overridden"]),
            view["windows"].integerOr(1, 1)};
}

std::string describeStopReasons(const std::vector<StopReason>& reasons) {
    std::vector<std::string> parts;
    for (size_t index = 0; index < stopReasonPhrases.size(); ++index) {
        const auto count = std::ranges::count(reasons, static_cast<StopReason>(index));
        if (count == 0) continue;
        if (count == std::ssize(reasons)) return concat("Stopped ", stopReasonPhrases.at(index), ".");
        parts.push_back(concat(count, " ", stopReasonPhrases.at(index)));
    }
    return parts.empty() ? "" : concat("The samples stopped: ", join(parts, ", "), ".");
}

}  // namespace layerlane
