#include "core/plan/model/sampling_json.h"

namespace layerlane {

Json samplingToJson(const Sampling& sampling) {
    Json json = {{"temperature", sampling.temperature},
                 {"top_k", sampling.topK},
                 {"top_p", sampling.topP},
                 {"seed", sampling.seed}};
    if (sampling.minP > 0) json["min_p"] = sampling.minP;
    return json;
}

Sampling readSampling(const JsonView& view) {
    const Sampling sampling{view["temperature"].numberOr(0), view["top_k"].integerOr(0),
                            view["top_p"].numberOr(1), view["seed"].integerOr(0), view["min_p"].numberOr(0)};
    const bool isTemperature = sampling.temperature >= 0 && sampling.temperature <= Sampling::hottest;
    if (!isTemperature) view["temperature"].expect("a number from 0 to 100");
    const bool isShare = sampling.topP >= 0 && sampling.topP <= 1;
    if (!isShare) view["top_p"].expect("a number from 0 to 1");
    if (sampling.minP < 0 || sampling.minP > 1) view["min_p"].expect("a number from 0 to 1");
    return sampling;
}

}  // namespace layerlane
