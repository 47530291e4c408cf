// Public header.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace layerlane {

/// How a module uses its children. This decides whether a child that runs on another device must send its
/// output back.
enum class ModuleRole : uint8_t {
    /// It may compute with its children's outputs, so they are sent back to its device.
    Plain,
    /// It only holds its children, and its parent calls them.
    List,
    /// It only passes each child's output on, so outputs stay on the device that made them.
    Pipeline,
};

/// The class name of a Linear that fusing has made out of several. No checkpoint has such a module.
constexpr std::string_view fusedLinearClass = "FusedLinear";

/// The path of a model's draft; see ModuleDemands::isDraft.
constexpr std::string_view draftPath = "draft";

/// When a module and its descendants are called, and on how many positions.
struct CallPattern {
    /// The positions of each sequence that it gets in a run's first pass; 0 means the prompt's length. A
    /// vision encoder, for example, has a fixed number.
    int64_t positions = 0;
    /// Whether it is called again for each generated token. An encoder is not.
    bool repeats = true;
    /// The fraction of those positions that it gets: 1 for most modules, 0 if it is never called, and for an
    /// expert what it would get if all were chosen equally often.
    double share = 1;

    bool operator==(const CallPattern&) const = default;
};

/// How an attention module's queries and keys are divided.
struct HeadShape {
    /// How many heads of queries share each head of keys.
    int64_t group = 1;
    /// The size in bytes of one head of one token, and of one number in it.
    int64_t bytes = 0;
    int64_t itemBytes = 4;

    bool operator==(const HeadShape&) const = default;
};

struct RecordedDemands;

/// What one call of a module needs besides its weights. Fit and Prediction work from this, so it must match
/// what the module's forward does. Sizes are in bytes for each token of the call, unless a member says
/// otherwise.
struct ModuleDemands {
    /// The size of the keys and values that it caches for each token of each sequence.
    int64_t cacheBytesPerToken = 0;
    /// How many of the latest tokens it attends to; 0 means all.
    int64_t cacheWindow = 0;
    /// The sizes of its input and output, which are copied if it runs on a different device from its caller.
    int64_t inputBytes = 0;
    int64_t outputBytes = 0;
    /// The most that it holds at once outside its children's calls, on the CPU and on a GPU. This includes
    /// its output, but not its input.
    int64_t cpuWorkingBytes = 0;
    int64_t gpuWorkingBytes = 0;
    /// What it holds while each child runs, by the child's name. This includes that child's input.
    std::map<std::string, int64_t> heldBytes;
    /// For attention: the floating-point operations for each pair of a query and a key.
    int64_t operationsPerPair = 0;
    /// Roughly how many LibTorch operators one call runs, not counting its children's. Each costs a fixed
    /// time, however small its tensors.
    int64_t operators = 1;
    /// Whether it is called only on the positions whose logits are wanted, rather than on every token.
    bool makesLogits = false;
    /// Whether its first weight is a matrix that it can use a few rows at a time. Only such a matrix is read
    /// in slices, or given a stored precision.
    bool takesRows = false;
    /// Whether it looks up some of those rows, as an embedding does, rather than multiplying by them all.
    bool gathersRows = false;
    /// When it is called. Leave it empty if that is the same as for its parent.
    std::optional<CallPattern> calls;
    /// Whether its children that hold tensors are experts, of which a router picks some for each token.
    bool holdsExperts = false;
    /// The names of its children in the order that it calls them. Leave it empty if that is the order they
    /// were added in.
    std::vector<std::string> callOrder;
    /// For an encoder-decoder's decoder and its cross-attention: the positions in the encoder's output. 0
    /// means the prompt's length.
    std::optional<int64_t> sourcePositions;
    /// For such a decoder: the size of one of those positions.
    int64_t sourceBytes = 0;
    /// For the root of a model that takes pictures or sounds: the size of one whole preprocessed sample.
    int64_t featureBytes = 0;
    /// For attention, in bytes for each pair of a query and a key: a bias that all sequences share, and the
    /// scores of one sequence if they are held in memory.
    int64_t biasBytesPerPair = 0;
    int64_t scoreBytesPerPair = 0;
    /// For a module of an exported graph, whose sizes need not be proportional to the tokens: the sizes that
    /// the graph records. Null for any other module.
    std::shared_ptr<const RecordedDemands> recorded;
    /// For attention whose cache a plan may keep in RAM or in 8 bits: what `cacheBytesPerToken` is in 8 bits.
    /// It is 0 for any other module.
    int64_t int8CacheBytesPerToken = 0;
    /// For the root of a decoder: whether it can read a prompt in chunks.
    bool takesChunks = false;
    /// For attention, whose copies and masks on a GPU depend on it.
    HeadShape heads;
    /// Whether the rows of the matrix in `takesRows` belong to its inputs, as in GPT-2's Conv1D.
    bool rowsAreInputs = false;
    /// For a block that can stop after its attention, and go on from there in another call: the names of the
    /// children that it has called by then. Empty for any other module.
    std::vector<std::string> firstHalf;
    /// What it keeps for each sequence whatever its length, as a recurrent layer does, with the copies that
    /// let it rewind. It stays where the module runs.
    int64_t stateBytes = 0;
    /// The floating-point operations for each token that are neither products with its weights nor attention.
    int64_t operationsPerToken = 0;
    /// For sparse attention: the most keys that one query attends to. 0 means all that it sees.
    int64_t chosenKeys = 0;
    /// What one call holds for each token of each sequence so far, besides the cache.
    int64_t workingBytesPerKey = 0;
    /// For the root of a decoder: whether its blocks hand each other more than the hidden state, such as a
    /// cache. Each chunk of a prompt must then go through all of them before the next starts.
    bool linksBlocks = false;
    /// Whether it and its descendants are never called on text, as a vision tower is not. Their weights stay
    /// in the checkpoint.
    bool isDormant = false;
    /// How much of `stateBytes` is the copies for rewinding, which other programs do not keep.
    int64_t rewindBytes = 0;
    /// Whether its tensors hold all the experts of a mixture, one above the other. `calls` then says which
    /// share of them a token uses.
    bool stacksExperts = false;
    /// For the root of a decoder: whether it can check guesses at the next tokens in one pass.
    bool checksGuesses = false;
    /// Whether it is a smaller model that makes such guesses. It is the root's last child, and is called
    /// apart from the rest.
    bool isDraft = false;
    /// How many kernels it launches on a GPU for one token, if that differs from `operators`.
    std::optional<int64_t> launches;
    /// For experts that a GPU can compute together, while they are all resident there: the inner activations
    /// of those that a token chooses. It is 0 for any other module.
    int64_t jointExpertBytes = 0;
    /// In one computer's part of an outline: whether it only stands for a block that another computer runs.
    bool isElsewhere = false;

    /// Whether it remembers anything from one pass to the next.
    bool keepsState() const { return cacheBytesPerToken > 0 || stateBytes > 0; }
    int64_t gpuLaunches() const { return launches.value_or(operators); }
    bool operator==(const ModuleDemands&) const = default;
};

}  // namespace layerlane
