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

/// How a module treats its children's outputs, which decides whether they must come back to its device.
enum class ModuleRole : uint8_t {
    /// It may compute with them, so they come back.
    Plain,
    /// It only holds its children, and its parent calls them.
    List,
    /// It takes them on whatever device they are and hands them on, so nothing travels back.
    Pipeline,
};

/// The class of a Linear that stands for several, and that no checkpoint knows.
constexpr std::string_view fusedLinearClass = "FusedLinear";

/// Where padding or a window calls for a mask, attention takes so many queries at a time.
constexpr int64_t maskedQueries = 256;

/// When a module and its descendants are called, and on how much.
struct CallPattern {
    /// For each sequence, in a run's first pass; 0 for as many as the prompt has.
    int64_t positions = 0;
    /// Whether each generated token passes through it too.
    bool repeats = true;
    /// The part of those positions that it gets: an expert's, were all used alike. 0 if it is never called.
    double share = 1;

    bool operator==(const CallPattern&) const = default;
};

struct RecordedDemands;

/// What a module needs besides weights. Amounts are bytes for each token of a call, unless they say
/// otherwise.
struct ModuleDemands {
    /// Keys and values kept for each token of each sequence.
    int64_t cacheBytesPerToken = 0;
    /// The most tokens that it keeps; 0 for all.
    int64_t cacheWindow = 0;
    /// What is copied if it runs on another device than its caller.
    int64_t inputBytes = 0;
    int64_t outputBytes = 0;
    /// The most that it holds between its children's calls, its output included and its input not.
    int64_t cpuWorkingBytes = 0;
    int64_t gpuWorkingBytes = 0;
    /// What it holds during a child's call, that child's input included, by the child's name.
    std::map<std::string, int64_t> heldBytes;
    /// Attention's arithmetic for each pair of a query and a key.
    int64_t operationsPerPair = 0;
    /// Roughly how many operators a call of its own runs, each of which takes some time however small.
    int64_t operators = 1;
    /// It is called on the positions whose logits are wanted, rather than on every token.
    bool makesLogits = false;
    /// Its first weight is a matrix that it takes by rows, so that a lane may slice it or keep it in fewer
    /// bits.
    bool takesRows = false;
    /// It looks those rows up, rather than multiplying by them all.
    bool gathersRows = false;
    /// Nothing if it is called as its parent is.
    std::optional<CallPattern> calls;
    /// Its children that hold tensors are experts, and a router picks some of them for each token.
    bool holdsExperts = false;
    /// Its children, if it does not call them in their order.
    std::vector<std::string> callOrder;
    /// Of an encoder's output, for a decoder and for its attention to that; counted as a CallPattern's are.
    std::optional<int64_t> sourcePositions;
    /// A decoder's: the size of each of those positions.
    int64_t sourceBytes = 0;
    /// The root's: the size of one picture or sound, as it takes it.
    int64_t featureBytes = 0;
    /// Attention's, for each pair of a query and a key: a bias that sequences share, and scores written out.
    int64_t biasBytesPerPair = 0;
    int64_t scoreBytesPerPair = 0;
    /// Null unless it is part of an exported graph, whose sizes need not grow with the tokens.
    std::shared_ptr<const RecordedDemands> recorded;

    bool operator==(const ModuleDemands&) const = default;
};

}  // namespace layerlane
