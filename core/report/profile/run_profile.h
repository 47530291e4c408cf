#pragma once

#include <cstdint>
#include <vector>

#include "core/report/profile/call_record.h"

namespace layerlane {

/// A run's records summed by module. Its size does not grow with the number of steps.
class RunProfile {
public:
    struct Entry {
        ModuleTimes prompt;
        ModuleTimes generation;
        int64_t generationSteps = 0;
        /// The largest value of each of the three figures over all steps.
        ModuleMemory memory;
        /// The last step in which it ran; -1 if it has not.
        int64_t lastStep = -1;
        int64_t lastRound = 0;
        int64_t prompts = 0;

        bool ran() const { return lastStep >= 0; }
        /// The mean for one prompt, or for one generated token.
        ModuleTimes times(Phase phase) const;
        ModuleTimes wholeRun() const { return ModuleTimes(prompt) += generation; }
    };

    explicit RunProfile(size_t modules = 0) : entries_(modules) {}

    /// Records of modules that are not in the outline are ignored.
    void add(const CallRecord& record);

    const Entry& operator[](ModuleId id) const { return entries_[id]; }
    /// The module's figures. A module list is never called itself, so for that they are the sum of its
    /// children's.
    Entry inclusive(const Outline& outline, ModuleId id) const;

    bool isEmpty() const { return lastStep_ < 0; }
    bool has(Phase phase) const { return phase == Phase::Prompt ? hasPrompt_ : lastStep_ > 0; }
    /// Phase::Generation once a generated token has been measured, and Phase::Prompt until then.
    Phase latestPhase() const { return lastStep_ > 0 ? Phase::Generation : Phase::Prompt; }

    /// Reads a list of entries, each with its module's "path".
    static RunProfile fromJson(const JsonView& view, const Outline& outline);

private:
    /// Counts one more token for each module of the latest pass, so that times stay those for one token.
    void shareLastPass(int64_t round);

    std::vector<Entry> entries_;
    int64_t lastStep_ = -1;
    bool hasPrompt_ = false;
};

Json entryToJson(const RunProfile::Entry& entry);

}  // namespace layerlane
