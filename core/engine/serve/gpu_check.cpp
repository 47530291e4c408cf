#include "core/engine/serve/gpu_check.h"

#include <chrono>

#include "core/base/platform/child_process.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/report/protocol/messages.h"

namespace layerlane {
namespace {

/// A part says what it is at every few seconds, so this much silence is a hang.
constexpr std::chrono::seconds checkPatience(120);

/// Empty if it ended as it should.
std::string describeEnding(const ChildProcess::Ending& ending) {
    using Kind = ChildProcess::Ending::Kind;
    if (ending.kind == Kind::Exited && ending.code == 0) return "";
    const std::string_view said = trimmed(ending.lastErrors);
    return concat(ending.kind == Kind::FellSilent
                      ? concat("It hung, and was ended after ", checkPatience.count(), " s.")
                  : ending.kind == Kind::Crashed ? concat("It crashed, with code ", ending.code, ".")
                                                 : concat("It stopped with status ", ending.code, "."),
                  said.empty() ? "" : " Its last words: ", said);
}

bool runCheckPart(const CheckPart& part, const GpuCheckOptions& options,
                  const std::function<void(const CheckFinding&)>& onFinding, const Progress& progress) {
    std::vector<std::string> arguments{"check-gpu", "--part", std::string(part.name)};
    if (!options.simulatedGpus.empty()) {
        arguments.emplace_back("--simulate-gpus");
        arguments.push_back(joinIntegers(options.simulatedGpus, "B,") + "B");
    }
    bool passed = true;
    std::string underWay = "Starting";
    const auto report = [&](CheckFinding finding) {
        finding.stage = part.stage;
        finding.stageTitle = part.stageTitle;
        passed = passed && finding.passed;
        onFinding(finding);
    };
    const auto receive = [&](std::string_view line) {
        const std::optional<protocol::Event> event = protocol::decodeEvent(line);
        if (!event) return;
        if (const auto* found = std::get_if<protocol::Found>(&event->body)) report(found->finding);
        if (const auto* work = std::get_if<protocol::Working>(&event->body)) {
            underWay = work->stage;
            progress.report(underWay, work->done, work->total);
        }
    };
    ChildProcess child(ownProgram(), arguments);
    if (const std::string fault = describeEnding(child.follow(receive, checkPatience, progress.stop));
        !fault.empty())
        report({.name = underWay, .detail = fault});
    return passed;
}

}  // namespace

bool checkGpus(const GpuCheckOptions& options, const std::function<void(const CheckFinding&)>& onFinding,
               const Progress& progress) {
    bool passed = true;
    for (const CheckPart& part : checkParts) {
        if (&part == &checkParts.back() && !options.full) break;
        passed = runCheckPart(part, options, onFinding, progress) && passed;
        // Without a card that works, all that follows would fail for the same reason.
        if (!passed && part.stage == 1) break;
    }
    return passed;
}

}  // namespace layerlane
