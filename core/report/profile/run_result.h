#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/cost/prediction.h"
#include "core/plan/layout.h"
#include "core/report/profile/decoding_report.h"
#include "core/report/profile/draft_report.h"
#include "core/report/profile/run_profile.h"

namespace layerlane {

/// What a run produced and what it measured as a whole.
struct RunResult {
    struct Choice {
        /// Of the label or the token.
        int64_t id = 0;
        std::string label;
        double probability = 0;
    };
    /// The candidates for one answer, the likeliest first.
    using Answer = std::vector<Choice>;

    struct Sample {
        /// Prompt included.
        std::vector<int64_t> tokens;
        int64_t newTokens = 0;
        std::optional<std::string> text;
        /// One answer for a classifier, or one for each mask in the text.
        std::vector<Answer> answers;
        /// Nothing unless tokens were generated.
        std::optional<StopReason> stopReason;
        /// An embedding, or a regression's score for each label. Neither has answers.
        std::vector<double> numbers;

        /// Its text, or else its token ids.
        std::string inWords() const;
    };

    static constexpr const char* betweenSamples = "\n\n";

    /// One row for each sequence of the first batch, prompt included; a decoder's, if there is an encoder
    /// too.
    std::vector<std::vector<int64_t>> sequences;
    /// The first sequence as text, if the model has a tokenizer.
    std::optional<std::string> text;
    /// The prompt's length and time, as means if there were several batches. The time is 0 if the plan
    /// changed after the prompt.
    int64_t promptTokens = 0;
    double prefillSeconds = 0;
    /// The median over the generated tokens, or their mean if any were guessed; empty unless at least two
    /// were generated.
    std::optional<double> secondsPerToken;
    int64_t diskBytesPerToken = 0;
    std::map<Lane, int64_t> peakBytes;
    /// The most bytes of the process that were swapped out at any time.
    int64_t swappedBytes = 0;
    /// Whether the GPU figures come from simulated GPUs.
    bool simulated = false;
    /// Whether any logit was NaN or infinite.
    bool nonFinite = false;
    /// The path of the first module to give such a value.
    std::optional<std::string> firstNonFinite;
    /// The result for each sample; empty if there was only one.
    std::vector<Sample> samples;
    Task task = Task::ContinueText;
    /// The first sample's answers.
    std::vector<Answer> answers;
    Routing routing;
    bool fused = false;
    /// For an exported graph, the largest sizes among its input files.
    SymbolValues sizes;
    /// How the tokens were chosen, and why the first sample's ended. Nothing unless tokens were generated.
    std::optional<DecodingReport> decoding;
    std::optional<StopReason> stopReason;
    /// The first sample's embedding or scores.
    std::vector<double> numbers;
    /// How many of the prompt's tokens were in a conversation's cache already, and so were not read.
    int64_t cachedTokens = 0;
    /// As in RunShape.
    int64_t chunkTokens = RunShape::usualChunk;
    Speedups speedups = Speedups::unasked();
    /// How often the model was called, with each prompt counting once. Without drafts, that is once for each
    /// token.
    int64_t passes = 0;
    DraftReport drafts;
    /// The CPU threads that it mostly ran on, and how many it could have had if no other program were busy. 0
    /// if that is not known.
    int threads = 0;
    int mostThreads = 0;
    /// The share of a generated token's time that its activations spent between computers.
    double networkShare = 0;

    /// "measured" or "simulated".
    const char* kindOfFigures() const { return simulated ? "simulated" : "measured"; }

    /// How many tokens a pass yielded on average, the prompts' included.
    double tokensPerPass() const {
        return 1 + static_cast<double>(drafts.accepted) / static_cast<double>(std::max<int64_t>(passes, 1));
    }
    /// The sizes of the run as it happened, which may have generated fewer tokens than were allowed.
    RunShape shape() const;

    /// Every sample's text, or its token ids.
    std::string output() const;
    /// A phrase for the input, such as "7-token prompt" or "picture".
    std::string describeInput() const;
    /// The times and the disk traffic, in a line.
    std::string describe() const;
    /// How it decoded and why it stopped, in a line; empty unless tokens were generated.
    std::string describeDecoding() const;

    Json toJson() const;
    static RunResult fromJson(const JsonView& view);
};

/// The result beside what was predicted for it, with a "modules" list: those of `modules` that ran, with
/// their lanes and figures.
Json runReport(const RunResult& result, const RunProfile& profile, const Layout& layout,
               const Prediction& prediction, const std::vector<ModuleId>& modules);
/// The same for the root and the layers, with the conditions of the run: what a project keeps.
Json storedReport(const RunResult& result, const RunProfile& profile, const Layout& layout,
                  const Prediction& prediction, const std::string& conditions);

}  // namespace layerlane
