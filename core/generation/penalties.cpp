#include "core/generation/penalties.h"

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

TokenRule ruleAgainstRepeats(double presence, double frequency) {
    return {"", [presence, frequency](std::span<float> scores, const TokenHistory& history) {
                std::vector<bool> isSeen(scores.size());
                for (const int64_t id : history.tokens.subspan(history.prompt)) {
                    scores[id] -= static_cast<float>(frequency + (isSeen[id] ? 0 : presence));
                    isSeen[id] = true;
                }
            }};
}

TokenRule ruleOfBiases(const std::map<int64_t, double>& biases, int64_t vocabulary) {
    for (const auto& [id, bias] : biases) {
        if (id < 0 || id >= vocabulary)
            throw InputError(concat("'logit_bias' has the token id ", id,
                                    ", which is outside the model's vocabulary. Use ids from 0 to ",
                                    vocabulary - 1, ", from this model's own tokenizer."));
    }
    return {"", [biases](std::span<float> scores, const TokenHistory& /*history*/) {
                for (const auto& [id, bias] : biases) scores[id] += static_cast<float>(bias);
            }};
}

}  // namespace

void Penalties::addTo(std::vector<TokenRule>& rules, int64_t vocabulary) const {
    if (repetition) {
        constexpr const char* key = "repetition_penalty";
        std::erase_if(rules, [&](const TokenRule& rule) { return rule.key == key; });
        const Json settings = {{key, *repetition}};
        for (TokenRule& rule : readTokenRules(JsonView(settings, "The request"), {vocabulary}))
            rules.insert(rules.begin(), {"", std::move(rule.apply)});
    }
    if (presence != 0 || frequency != 0) rules.push_back(ruleAgainstRepeats(presence, frequency));
    if (!biases.empty()) rules.push_back(ruleOfBiases(biases, vocabulary));
}

}  // namespace layerlane
