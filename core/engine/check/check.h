#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/report/protocol/messages.h"

// What the child processes of the GPU check do. core/engine/serve/gpu_check.h starts them and lists the
// parts.
namespace layerlane::check {

struct Outcome {
    bool passed = false;
    std::string detail;
    Json figures;
};

/// The GPUs under test, and where the findings go.
class Check {
public:
    using Sink = std::function<void(const protocol::Event&)>;

    Check(std::vector<int64_t> simulatedGpus, Sink sink);

    /// One of `checkParts`, by name.
    void runPart(const std::string& name) const;

    /// Reports what `work` gives. It fails if it throws.
    bool attempt(const std::string& name, const std::function<Outcome()>& work) const;
    /// Shows that the case under way is alive.
    Progress progress() const;

    /// Those that runs are to have.
    MachineSettings settings() const { return {.simulatedGpus = simulatedGpus_}; }
    bool isSimulated() const { return !simulatedGpus_.empty(); }
    /// Whether the large models are to be small, because the card is simulated or tiny. Times then say
    /// nothing.
    bool isMiniature() const;

private:
    std::vector<int64_t> simulatedGpus_;
    Sink sink_;
    mutable std::string underWay_;
};

// A feature that touches a GPU adds its cases to one of these.
void checkCard(const Check& check);
void checkMainJob(const Check& check);
void checkLanesAgree(const Check& check);
void checkMemory(const Check& check);
void checkFailures(const Check& check);
void checkRestart(const Check& check);
void checkSpeed(const Check& check);

}  // namespace layerlane::check
