// Public header.
#pragma once

#include <cstdint>
#include <map>
#include <string>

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

/// Where padding or a window calls for a mask, attention takes so many queries at a time.
constexpr int64_t maskedQueries = 256;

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

    bool operator==(const ModuleDemands&) const = default;
};

}  // namespace layerlane
