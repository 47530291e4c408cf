#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "core/engine/batches/run_inputs.h"
#include "core/engine/decode/sampler.h"
#include "core/engine/decode/speculation.h"
#include "core/engine/decode/transcript.h"
#include "core/engine/session/session.h"

namespace layerlane {

/// A run, a step at a time; a model that does not generate has one. Use it in inference mode.
class Decoding {
public:
    /// For the open model under its plan. It goes on with the kept session if the inputs ask for that, and
    /// otherwise frees it, since the plan has room for one cache.
    Decoding(OpenModel& model, const RunInputs& inputs, std::vector<int64_t> stopTokens);
    /// For modules that are placed by other means.
    Decoding(Model& model, const RunInputs& inputs, std::vector<int64_t> stopTokens,
             const SessionPlan* plan = nullptr);
    Decoding(const Decoding&) = delete;
    Decoding& operator=(const Decoding&) = delete;

    /// Runs the prompt, or the tokens last accepted. The logits are on the CPU, as [batch, positions,
    /// vocabulary or labels]. `promptProgress` is told how many of a prompt's tokens have been read.
    at::Tensor step(const std::function<void(int64_t done, int64_t total)>& promptProgress = {});
    /// Whether that step found its logits at hand, from an earlier pass that had guessed its token.
    bool wasForeseen() const { return speculation_ && speculation_->wasForeseen(); }
    /// While this is off, passes have no guesses.
    void setGuessing(bool guesses) { guesses_ = guesses; }
    DraftReport drafts() const { return speculation_ ? speculation_->report() : DraftReport(); }
    /// All that an exported graph gave, unless it generates. step() gives the first of them.
    const NamedTensors& outputs() const { return outputs_; }
    /// Appends the next tokens, unless none were asked for.
    void accept(const at::Tensor& logits);
    /// Ends every sequence, as a stop string does.
    void stop();
    /// Whether every sequence has stopped. For a long recording, that is the end of one window.
    bool isFinished() const { return finished_; }
    /// Once it is finished, starts on the next window of the recordings; false if there is none. The next
    /// step then runs the encoder again, with a new cache.
    bool nextWindow();

    /// It starts with its prompt, and ends with its stop token if it reached one.
    const std::vector<int64_t>& sequence(size_t row) const;
    std::vector<std::vector<int64_t>> sequences() const;
    /// Nothing while the row goes on, or if no tokens were asked for.
    std::optional<StopReason> stopReason(size_t row) const;
    /// Whether a token of that row stands for text, and not for a time in a recording.
    bool isText(size_t row, int64_t token) const;
    const LayerStates& states() const { return session_->states(); }
    /// How many of the prompt's tokens the kept session had read already.
    int64_t cachedTokens() const { return cachedTokens_; }

private:
    Continuation::Start startOf(int64_t row) const;
    at::Tensor choose(const at::Tensor& logits);
    void startSession();
    at::Tensor runGraph();

    Model& model_;
    RunInputs inputs_;
    std::vector<int64_t> stopTokens_;
    int64_t generated_ = 0;
    int64_t cachedTokens_ = 0;
    /// For the next step.
    at::Tensor ids_;
    at::Tensor padding_;
    const SessionPlan* plan_;
    /// It is the open model's kept one, or else `ownSession_`.
    Session* session_ = nullptr;
    std::optional<Session> ownSession_;
    /// What the encoder takes, if there is one.
    at::Tensor source_;
    std::vector<Continuation> rows_;
    /// One for each row if the model transcribes. The rows then hold only the present window's tokens.
    std::vector<Transcript> transcripts_;
    /// Nothing if greedy.
    std::optional<Sampler> sampler_;
    /// Set if the inputs allow guesses.
    std::optional<Speculation> speculation_;
    bool guesses_ = true;
    NamedTensors outputs_;
    bool finished_ = false;
};

}  // namespace layerlane
