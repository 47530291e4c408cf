#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/dispatch/dispatcher.h"
#include "core/generation/drafting/guesser.h"
#include "core/models/model.h"
#include "core/models/parts/layer_state.h"
#include "core/plan/cost/prompt_route.h"
#include "core/plan/host_share.h"

namespace layerlane {

class Hosts;

/// What the plan in force means for a Session. It may change between two feeds.
struct SessionPlan {
    LayerStates::Placements caches;
    PromptRoute route;
    /// It holds the weights for the route's legs, and may be null if there are none.
    Dispatcher* dispatcher = nullptr;
    /// Null if the plan leaves no room for guessing tokens.
    std::shared_ptr<Guesser> guesser;
    /// The other computers that have blocks, and the way through them. Null and empty if there are none.
    Hosts* hosts = nullptr;
    std::vector<HostStage> stages;
};

/// A batch of sequences that a generating model has read, and can go on from. Runs, Verify and conversations
/// all give it tokens and get logits. Use it in inference mode.
class Session {
public:
    /// `capacity` is the most tokens in each sequence. `plan` may be null; it and the model must outlive
    /// this.
    Session(Model& model, int64_t capacity, int64_t chunkTokens, const SessionPlan* plan = nullptr);
    ~Session();
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;

    struct Input {
        /// [batch, tokens].
        at::Tensor ids;
        /// For the earlier tokens and these, with 0 for padding; undefined if there is none.
        at::Tensor padding;
        /// As in transformers, padding takes no positions when generating, but does in a plain forward pass.
        bool skipsPadding = true;
        /// An encoder's input, in the first feed only, and its padding in all of them.
        at::Tensor source;
        at::Tensor sourcePadding;
        bool allLogits = false;
        /// Told how many of a prompt's tokens have been read. It may be empty.
        std::function<void(int64_t done, int64_t total)> progress;
        /// Given the hidden state that the head gets, [batch, tokens, width], for each pass in turn. It may
        /// be empty.
        std::function<void(const at::Tensor& hidden)> hidden;
        /// For a draft head; see keyword::earlierHidden.
        at::Tensor earlierHidden;
    };

    /// Reads more tokens, in chunks if there are many. Gives the logits of the last or of all, on the CPU, as
    /// [batch, positions, vocabulary]. If it throws, length() says how many tokens it still holds.
    at::Tensor feed(const Input& input);

    /// For one sequence without padding: how many guesses in a row may follow the next token.
    int64_t roomForGuesses() const;
    /// Reads one token after those that it has been fed or has peeked at, with stand-ins if the plan has any.
    /// The next feed or check forgets it. Of `input`, only the ids and the hidden states count.
    at::Tensor peek(const Input& input);
    /// Reads the next token and guesses at those after it, in one pass. Gives the logits for each node, which
    /// are those that feeding the tokens on its path one by one would give. It keeps the root.
    at::Tensor check(const TokenTree& tree, const std::function<void(const at::Tensor&)>& hidden = {});
    /// Keeps a child of the node that was kept last, as if it had been fed.
    void keep(int node);
    /// Forgets the guesses that were not kept. Whatever needs that does it, so calling this only frees them
    /// early.
    void forgetGuesses();
    /// The session of the model's draft, which it must have.
    Session& draft();

    /// For one sequence: forgets whatever is of no use to `prompt`, and gives how many of its tokens are left
    /// in place. The last never is, since it must be read to get its logits.
    int64_t rewindFor(std::span<const int64_t> prompt);

    /// Tells it that another plan is in force. If that computes other numbers, no later prompt uses its
    /// cache.
    void noteNewPlan(bool changesNumbers);
    /// Whether its states may still be where an earlier plan had them, since they move in the next feed.
    bool awaitsMove() const { return awaitsMove_; }

    const Model& model() const { return model_; }
    int64_t length() const { return length_; }
    int64_t capacity() const { return states_.capacity(); }
    int64_t chunkTokens() const { return chunkTokens_; }
    const LayerStates& states() const { return states_; }

private:
    class Reading;

    Dispatcher* dispatcher() const { return plan_ != nullptr ? plan_->dispatcher : nullptr; }
    bool canRewindTo(int64_t tokens) const;

    Model& model_;
    int64_t chunkTokens_;
    const SessionPlan* plan_;
    LayerStates states_;
    int64_t length_ = 0;
    bool awaitsMove_ = false;
    bool isOutdated_ = false;
    /// The ids that each sequence has been fed, of which the first `length_` are read.
    std::vector<std::vector<int64_t>> tokens_;
    int64_t peeked_ = 0;
    int keptNode_ = TokenTree::noNode;
    std::unique_ptr<Session> draft_;
    /// Other computers keep their blocks' states under this number. They are null until it has been there.
    int64_t number_ = 0;
    Hosts* visited_ = nullptr;
};

}  // namespace layerlane
