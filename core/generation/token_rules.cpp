#include "core/generation/token_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace layerlane {
namespace {

using Scores = std::span<float>;
using TokenIds = std::vector<int64_t>;
/// It is empty if the key's value asks for nothing.
using RuleAction = decltype(TokenRule::apply);

constexpr float barredScore = -std::numeric_limits<float>::infinity();

bool isInVocabulary(int64_t id, Scores scores) {
    return id >= 0 && id < std::ssize(scores);
}

/// Small models keep the full one's lists, so ids past the vocabulary are passed over.
void barTokens(Scores scores, std::span<const int64_t> ids) {
    for (const int64_t id : ids) {
        if (isInVocabulary(id, scores)) scores[id] = barredScore;
    }
}

void forceTokens(Scores scores, const TokenIds& ids) {
    std::ranges::fill(scores, barredScore);
    for (const int64_t id : ids) scores[id] = 0;
}

/// Each token is penalised once, however often it occurs.
void penaliseTokens(Scores scores, std::span<const int64_t> ids, float penalty) {
    std::vector<bool> isDone(scores.size());
    for (const int64_t id : ids) {
        if (!isInVocabulary(id, scores) || isDone[id]) continue;
        isDone[id] = true;
        scores[id] = scores[id] < 0 ? scores[id] * penalty : scores[id] / penalty;
    }
}

/// Bars each token that would make the last `size` tokens a run that `earlier` holds.
void barRepeatedRuns(Scores scores, std::span<const int64_t> tokens, std::span<const int64_t> earlier,
                     int64_t size) {
    if (std::ssize(tokens) < size - 1) return;
    const std::span<const int64_t> ending = tokens.last(size - 1);
    for (int64_t start = 0; start + size <= std::ssize(earlier); ++start) {
        if (std::ranges::equal(earlier.subspan(start, size - 1), ending))
            barTokens(scores, earlier.subspan(start + size - 1, 1));
    }
}

/// Each bias goes to the last token of its sequence, once the others have just been given.
RuleAction biasingSequences(std::map<TokenIds, float> biases) {
    if (biases.empty()) return {};
    return [all = std::move(biases)](Scores scores, const TokenHistory& history) {
        for (const auto& [sequence, bias] : all) {
            const auto start = std::span(sequence).first(sequence.size() - 1);
            if (start.size() <= history.tokens.size() &&
                std::ranges::equal(start, history.tokens.last(start.size())))
                scores[sequence.back()] += bias;
        }
    };
}

/// A number as a float, which is infinite if the number is too large for one.
float narrowed(double number) {
    if (std::abs(number) > std::numeric_limits<float>::max()) return number < 0 ? barredScore : -barredScore;
    return static_cast<float>(number);
}

double readPenalty(const JsonView& value) {
    const double penalty = value.number();
    if (!std::isfinite(penalty) || penalty <= 0) value.expect("a number above 0");
    return penalty;
}

class TokenRuleReader {
public:
    TokenRuleReader(const JsonView& settings, const TokenSpace& space) : settings_(settings), space_(space) {}

    std::vector<TokenRule> read() {
        add("sequence_bias", &TokenRuleReader::sequenceBias);
        add("encoder_repetition_penalty", &TokenRuleReader::sourcePenalty);
        add("repetition_penalty", &TokenRuleReader::repetitionPenalty);
        add("no_repeat_ngram_size", &TokenRuleReader::noRepeats);
        add("encoder_no_repeat_ngram_size", &TokenRuleReader::noRepeatsOfSource);
        add("bad_words_ids", &TokenRuleReader::badWords);
        add(settings_["min_new_tokens"] ? "min_new_tokens" : "min_length", &TokenRuleReader::minimumLength);
        add(firstTokenKey(), &TokenRuleReader::forcedFirstToken);
        add("forced_eos_token_id", &TokenRuleReader::forcedLastToken);
        add("remove_invalid_values", &TokenRuleReader::removalOfInvalidValues);
        add("exponential_decay_length_penalty", &TokenRuleReader::lengthPenalty);
        add("suppress_tokens", &TokenRuleReader::suppressedTokens);
        add("begin_suppress_tokens", &TokenRuleReader::suppressedFirstTokens);
        return std::move(rules_);
    }

private:
    template <typename Read>
    void add(const char* key, Read reader) {
        const JsonView value = settings_[key];
        if (!value) return;
        RuleAction action;
        if constexpr (std::is_member_function_pointer_v<Read>) {
            action = (this->*reader)(value);
        } else {
            action = reader(value);
        }
        if (action) rules_.push_back({key, std::move(action)});
    }

    TokenIds readSequence(const JsonView& list) const {
        TokenIds ids = list.integers(0, space_.vocabulary - 1);
        if (ids.empty()) list.expect("a list of one or more token ids");
        return ids;
    }

    RuleAction sequenceBias(const JsonView& value) const {
        std::map<TokenIds, float> biases;
        for (const JsonView& entry : value.elements()) {
            const std::vector<JsonView> pair = entry.elements();
            if (pair.size() != 2) entry.expect("a list of token ids, and their bias");
            biases[readSequence(pair[0])] = narrowed(pair[1].number());
        }
        return biasingSequences(std::move(biases));
    }

    static RuleAction sourcePenalty(const JsonView& value) {
        const double penalty = readPenalty(value);
        if (penalty == 1) return {};
        return [penalty](Scores scores, const TokenHistory& history) {
            penaliseTokens(scores, history.source, narrowed(1 / penalty));
        };
    }

    static RuleAction repetitionPenalty(const JsonView& value) {
        const double penalty = readPenalty(value);
        if (penalty == 1) return {};
        return [penalty](Scores scores, const TokenHistory& history) {
            penaliseTokens(scores, history.tokens.subspan(history.padding), narrowed(penalty));
        };
    }

    static RuleAction noRepeats(const JsonView& value) {
        const int64_t size = value.integer(INT32_MIN, INT32_MAX);
        if (size <= 0) return {};
        return [size](Scores scores, const TokenHistory& history) {
            barRepeatedRuns(scores, history.tokens, history.tokens, size);
        };
    }

    static RuleAction noRepeatsOfSource(const JsonView& value) {
        const int64_t size = value.integer(INT32_MIN, INT32_MAX);
        if (size <= 0) return {};
        return [size](Scores scores, const TokenHistory& history) {
            barRepeatedRuns(scores, history.tokens, history.source, size);
        };
    }

    RuleAction badWords(const JsonView& value) const {
        std::map<TokenIds, float> biases;
        for (const JsonView& word : value.elements()) biases[readSequence(word)] = barredScore;
        // A stop token on its own is never a bad word.
        for (const int64_t stop : space_.stopTokens) biases.erase({stop});
        return biasingSequences(std::move(biases));
    }

    RuleAction minimumLength(const JsonView& value) const {
        const int64_t least = value.integer(INT32_MIN, INT32_MAX);
        if (least <= 0 || space_.stopTokens.empty()) return {};
        return [least, countsPrompt = value.key() == "min_length", stops = space_.stopTokens](
                   Scores scores, const TokenHistory& history) {
            if (history.length() - (countsPrompt ? 0 : history.prompt) < least) barTokens(scores, stops);
        };
    }

    /// The oldest configs force the first token with a flag.
    const char* firstTokenKey() const {
        return settings_["force_bos_token_to_be_generated"].flagOr(false) ? "bos_token_id"
                                                                          : "forced_bos_token_id";
    }

    RuleAction forcedFirstToken(const JsonView& value) const {
        return [id = value.integer(0, space_.vocabulary - 1)](Scores scores, const TokenHistory& history) {
            if (history.length() == 1) forceTokens(scores, {id});
        };
    }

    RuleAction forcedLastToken(const JsonView& value) const {
        const TokenIds ids =
            value.json().is_array() ? readSequence(value) : TokenIds{value.integer(0, space_.vocabulary - 1)};
        return [ids](Scores scores, const TokenHistory& history) {
            if (history.length() == history.longest - 1) forceTokens(scores, ids);
        };
    }

    static RuleAction removalOfInvalidValues(const JsonView& value) {
        if (!value.flag()) return {};
        return [](Scores scores, const TokenHistory& /*history*/) {
            constexpr float largest = std::numeric_limits<float>::max();
            for (float& score : scores) score = std::isnan(score) ? 0 : std::clamp(score, -largest, largest);
        };
    }

    RuleAction lengthPenalty(const JsonView& value) const {
        const std::vector<JsonView> pair = value.elements();
        if (pair.size() != 2) value.expect("the number of new tokens after which it starts, and its factor");
        return [start = pair[0].integer(INT32_MIN, INT32_MAX), factor = pair[1].number(),
                stops = space_.stopTokens](Scores scores, const TokenHistory& history) {
            const int64_t excess = history.length() - history.prompt - start;
            if (excess <= 0) return;
            const float growth = narrowed(std::pow(factor, static_cast<double>(excess)) - 1);
            for (const int64_t id : stops) {
                if (isInVocabulary(id, scores) && std::isfinite(scores[id]))
                    scores[id] += std::abs(scores[id]) * growth;
            }
        };
    }

    static RuleAction suppressedTokens(const JsonView& value) {
        const TokenIds ids = value.integers(-1);
        if (ids.empty()) return {};
        return [ids](Scores scores, const TokenHistory& /*history*/) { barTokens(scores, ids); };
    }

    RuleAction suppressedFirstTokens(const JsonView& value) const {
        const TokenIds ids = value.integers(-1);
        if (ids.empty()) return {};
        const bool forcesFirst(settings_[firstTokenKey()]);
        return [ids, forcesFirst](Scores scores, const TokenHistory& history) {
            const int64_t firstFree = forcesFirst && history.prompt == 1 ? 2 : history.prompt;
            if (history.length() == firstFree) barTokens(scores, ids);
        };
    }

    const JsonView& settings_;
    const TokenSpace& space_;
    std::vector<TokenRule> rules_;
};

}  // namespace

std::vector<TokenRule> readTokenRules(const JsonView& settings, const TokenSpace& space) {
    return TokenRuleReader(settings, space).read();
}

}  // namespace layerlane
