#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "core/base/token_tree.h"
#include "core/generation/drafting/draft_pace.h"
#include "core/generation/drafting/text_lookup.h"

namespace layerlane {

/// Decides which tokens to guess, and how many, so that a run gains the most tokens a second. It learns as it
/// goes how often each kind of guess is right, and guesses nothing where that does not pay.
class Guesser {
public:
    struct Suggestion {
        int64_t token = 0;
        /// Its probability according to the model that suggests it.
        double confidence = 0;
    };
    /// Gives a token to the model that drafts, after those it was given before, and returns its few best
    /// suggestions for the next, the best first. It returns none if it can go no further.
    using DraftStep = std::function<std::vector<Suggestion>(int64_t token)>;

    explicit Guesser(const DraftCosts& costs);

    DraftSource source() const { return source_; }

    /// The next call of guess() is for another text.
    void startText() { candidates_.clear(); }
    /// Guesses at what follows `text`, at most `deepest` tokens ahead. The root is the text's last token.
    /// `draft` may be empty.
    TokenTree guess(std::span<const int64_t> text, int64_t deepest, const DraftStep& draft);
    /// The time of the pass that checked the latest guesses, or that went without any.
    void notePass(double seconds);

private:
    /// How often guesses of one kind have been right.
    struct Odds {
        double right = 0;
        double tries = 0;

        double chance() const { return right / tries; }
        void note(bool wasRight);
    };

    struct Candidate {
        int64_t token = 0;
        int parent = TokenTree::noNode;
        /// That it and all before it are right.
        double chance = 1;
        /// Its kind among `odds_`.
        size_t kind = 0;
        bool isDraftsBest = false;
    };

    static constexpr size_t confidenceLevels = 10;
    static size_t kindOfMatch(size_t matched) {
        return 2 * confidenceLevels + std::min(matched, Recurrence::longestMatch);
    }

    void learnFrom(std::span<const int64_t> text);
    int add(int parent, int64_t token, size_t kind);
    void addFromText(std::span<const int64_t> text, const Recurrence& found, int64_t deepest);
    void addFromDraft(int64_t deepest, const DraftStep& draft);
    bool isWorthAStep(int after, int64_t depth);
    /// Which candidates are worth their place in the pass.
    std::vector<bool> choose() const;
    void addToTree(TokenTree& tree, int node, int candidate, const std::vector<bool>& isChosen) const;

    DraftSource source_;
    DraftPace pace_;
    /// For a draft's best suggestion and its others, by confidence; then for the text, by the length of the
    /// match.
    std::array<Odds, 2 * confidenceLevels + Recurrence::longestMatch + 1> odds_;
    /// For the draft's best suggestion, whatever its confidence.
    Odds agreement_;
    /// Of the latest call, whether or not they were checked. The first is the known token.
    std::vector<Candidate> candidates_;
    size_t textLength_ = 0;
    size_t passTokens_ = 1;
    /// What the latest guesses and their pass took, as the pace reckons it.
    double cycleSeconds_ = 0;
    /// A draft that does not pay is tried again after ever more passes.
    int64_t passesWithoutDraft_ = 0;
    int64_t patience_ = 16;
};

}  // namespace layerlane
