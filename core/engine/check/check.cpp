#include "core/engine/check/check.h"

#include <chrono>
#include <map>

#include "core/base/log.h"
#include "core/base/platform/file.h"
#include "core/base/platform/system.h"
#include "core/base/statistics.h"
#include "core/base/strings.h"
#include "core/device/failure.h"
#include "core/device/gpu_backend.h"

namespace layerlane::check {

Check::Check(std::vector<int64_t> simulatedGpus, Sink sink)
    : simulatedGpus_(std::move(simulatedGpus)), sink_(std::move(sink)) {}

void Check::runPart(const std::string& name) const {
    const std::map<std::string, void (*)(const Check&)> parts{
        {"card", &checkCard},     {"job", &checkMainJob},       {"lanes", &checkLanesAgree},
        {"memory", &checkMemory}, {"failures", &checkFailures}, {"restart", &checkRestart},
        {"speed", &checkSpeed}};
    if (!parts.contains(name))
        throw InputError(concat("The GPU check has no part called ", inQuotes(name), "."));
    parts.at(name)(*this);
}

bool Check::attempt(const std::string& name, const std::function<Outcome()>& work) const {
    underWay_ = name;
    sink_({0, protocol::Working{name}});
    const auto start = std::chrono::steady_clock::now();
    std::string warnings;
    const ScopedWarningHandler collector([&](const std::string& warning) {
        // The check's own files are deleted on purpose, and its first case reports cards that cannot be used.
        if (!warning.starts_with(utf8(ownCacheFolder())) && !warning.starts_with(unusableGpuWarning))
            warnings += " " + warning;
    });
    Outcome outcome;
    try {
        outcome = work();
    } catch (const std::exception& error) {
        outcome.detail = describeFailure(error).message;
    }
    sink_({0, protocol::Found{{.name = name,
                               .passed = outcome.passed,
                               .detail = outcome.detail + warnings,
                               .figures = outcome.figures,
                               .seconds = secondsSince(start)}}});
    return outcome.passed;
}

Progress Check::progress() const {
    return {[this, last = std::chrono::steady_clock::now()](const std::string& /*stage*/, int64_t done,
                                                            int64_t total) mutable {
        if (secondsSince(last) < 1) return;
        last = std::chrono::steady_clock::now();
        sink_({0, protocol::Working{underWay_, done, total}});
    }};
}

bool Check::isMiniature() const {
    // A card that is sold as having 2 GB reports a little less.
    return isSimulated() || cudaGpus() == nullptr || cudaGpus()->describe(0).capacity < 2 * gibibyte;
}

}  // namespace layerlane::check
