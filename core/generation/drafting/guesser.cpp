#include "core/generation/drafting/guesser.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/base/statistics.h"

namespace layerlane {
namespace {

/// What is expected of a kind of guess at first counts for so many tries.
constexpr double firstTries = 6;
constexpr double fadingOdds = 0.99;
/// Guesses are checked only if they promise this gain, which is about what the times can be trusted to.
constexpr double leastGain = 1.05;

}  // namespace

void Guesser::Odds::note(bool wasRight) {
    right = fadingOdds * right + (wasRight ? 1 : 0);
    tries = fadingOdds * tries + 1;
}

Guesser::Guesser(const DraftCosts& costs)
    : source_(costs.source), pace_(costs), agreement_{costs.agreement * firstTries, firstTries} {
    const auto expect = [&](size_t kind, double chance) {
        odds_.at(kind) = {chance * firstTries, firstTries};
    };
    for (size_t level = 0; level < confidenceLevels; ++level) {
        const double confidence = (static_cast<double>(level) + 0.5) / confidenceLevels;
        // A draft and its model agree more often than either is sure.
        expect(level, 1 - std::min(2 * (1 - costs.agreement), 1.0) * (1 - confidence));
        expect(confidenceLevels + level, std::min(confidence, 0.35));
    }
    for (size_t matched = 0; matched <= Recurrence::longestMatch; ++matched)
        expect(kindOfMatch(matched), 0.9 * (1 - std::pow(0.75, matched)));
}

TokenTree Guesser::guess(std::span<const int64_t> text, int64_t deepest, const DraftStep& draft) {
    learnFrom(text);
    textLength_ = text.size();
    candidates_ = {{text.back()}};
    cycleSeconds_ = 0;
    deepest = std::min(deepest, mostCheckedTokens - 1);

    // The text costs nothing to ask, so the draft is left alone where the text is as likely to be right.
    const Recurrence found = Recurrence::in(text);
    if (draft && (found.matched == 0 || odds_[kindOfMatch(found.matched)].chance() < agreement_.chance()))
        addFromDraft(deepest, draft);
    if (found.matched > 0) addFromText(text, found, deepest);

    TokenTree tree(text.back());
    addToTree(tree, 0, 0, choose());
    passTokens_ = static_cast<size_t>(tree.size());
    return tree;
}

void Guesser::notePass(double seconds) {
    pace_.notePass(passTokens_, seconds);
    cycleSeconds_ += pace_.passSeconds(passTokens_);
}

void Guesser::learnFrom(std::span<const int64_t> text) {
    if (candidates_.empty() || text.size() <= textLength_) return;
    pace_.noteYield(static_cast<double>(text.size() - textLength_), cycleSeconds_);
    // Even a candidate that was not checked is judged, if the token that it stood for is known by now.
    int reached = 0;
    for (const int64_t token : text.subspan(textLength_)) {
        const int parent = std::exchange(reached, TokenTree::noNode);
        for (int index = parent + 1; index < std::ssize(candidates_); ++index) {
            const Candidate& candidate = candidates_[index];
            if (candidate.parent != parent) continue;
            odds_[candidate.kind].note(candidate.token == token);
            if (candidate.isDraftsBest) agreement_.note(candidate.token == token);
            if (candidate.token == token) reached = index;
        }
        if (reached == TokenTree::noNode) break;
    }
}

int Guesser::add(int parent, int64_t token, size_t kind) {
    for (int index = parent + 1; index < std::ssize(candidates_); ++index) {
        if (candidates_[index].parent == parent && candidates_[index].token == token) return index;
    }
    candidates_.push_back({token, parent, candidates_[parent].chance * odds_[kind].chance(), kind});
    return static_cast<int>(candidates_.size()) - 1;
}

void Guesser::addFromText(std::span<const int64_t> text, const Recurrence& found, int64_t deepest) {
    // Past the end of the text, the stretch that it repeats goes round again.
    const std::span<const int64_t> repeated = text.subspan(found.next);
    int last = 0;
    for (size_t depth = 0; std::cmp_less(depth, deepest); ++depth)
        last = add(last, repeated[depth % repeated.size()], kindOfMatch(found.matched + depth));
}

bool Guesser::isWorthAStep(int after, int64_t depth) {
    const auto tokens = static_cast<size_t>(depth) + 2;
    const double price =
        pace_.rate() * (pace_.guessSeconds() + pace_.passSeconds(tokens) - pace_.passSeconds(tokens - 1));
    if (candidates_[after].chance * agreement_.chance() > price) return true;
    // The text may have become easier to guess.
    if (depth > 0 || price >= 1 || ++passesWithoutDraft_ < patience_) return false;
    patience_ *= 2;
    return true;
}

void Guesser::addFromDraft(int64_t deepest, const DraftStep& draft) {
    int last = 0;
    for (int64_t depth = 0; depth < deepest && isWorthAStep(last, depth); ++depth) {
        passesWithoutDraft_ = 0;
        std::vector<Suggestion> suggestions;
        pace_.noteGuess(secondsOf([&] { suggestions = draft(candidates_[last].token); }));
        cycleSeconds_ += pace_.guessSeconds();
        if (suggestions.empty()) return;
        const int parent = last;
        for (const Suggestion& suggestion : suggestions) {
            const bool isBest = &suggestion == &suggestions.front();
            // The test also turns away NaN.
            const double confidence = suggestion.confidence > 0 ? std::min(suggestion.confidence, 0.999) : 0;
            const auto level = static_cast<size_t>(confidence * confidenceLevels);
            const int added = add(parent, suggestion.token, (isBest ? 0 : confidenceLevels) + level);
            if (!isBest) continue;
            candidates_[added].isDraftsBest = true;
            last = added;
        }
    }
}

std::vector<bool> Guesser::choose() const {
    // No candidate is likelier than its parent, so each comes after that.
    std::vector<size_t> likeliest(candidates_.size());
    std::iota(likeliest.begin(), likeliest.end(), 0);
    std::ranges::sort(likeliest, {},
                      [&](size_t index) { return std::pair(-candidates_[index].chance, index); });
    likeliest.resize(std::min<size_t>(likeliest.size(), mostCheckedTokens));

    size_t count = 1;
    double bestWorth = 1 - pace_.rate() * pace_.passSeconds(1);
    double expected = 1;
    for (size_t tokens = 2; tokens <= likeliest.size(); ++tokens) {
        expected += candidates_[likeliest[tokens - 1]].chance;
        const double worth = expected - pace_.rate() * pace_.passSeconds(tokens);
        if (worth <= bestWorth || expected * pace_.passSeconds(1) < leastGain * pace_.passSeconds(tokens))
            continue;
        bestWorth = worth;
        count = tokens;
    }
    std::vector<bool> isChosen(candidates_.size());
    for (const size_t index : std::span(likeliest).first(count)) isChosen[index] = true;
    return isChosen;
}

void Guesser::addToTree(TokenTree& tree, int node, int candidate, const std::vector<bool>& isChosen) const {
    // The first child is the likeliest. It goes last, so that the states end the pass on its path.
    for (auto index = static_cast<int>(candidates_.size()) - 1; index > candidate; --index) {
        if (isChosen[index] && candidates_[index].parent == candidate)
            addToTree(tree, tree.add(node, candidates_[index].token), index, isChosen);
    }
}

}  // namespace layerlane
