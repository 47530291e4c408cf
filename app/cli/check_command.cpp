#include <chrono>
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/base/platform/console.h"
#include "core/base/statistics.h"
#include "core/base/strings.h"
#include "core/engine/check/check.h"
#include "core/engine/serve/gpu_check.h"

namespace layerlane::cli {

int checkGpuCommand(const Options& options) {
    GpuCheckOptions asked{.full = options.fullCheck};
    if (options.simulateGpus)
        asked.simulatedGpus = MachineSettings::parseSimulatedGpus(*options.simulateGpus);
    if (options.checkPart) {
        const ExclusiveOutput output;
        const auto send = [&](const protocol::Event& event) { output.write(protocol::encode(event)); };
        check::Check(asked.simulatedGpus, send).runPart(*options.checkPart);
        return exitDone;
    }

    const auto start = std::chrono::steady_clock::now();
    CheckReport report{.simulated = !asked.simulatedGpus.empty()};
    const bool passed = checkGpus(asked, [&](const CheckFinding& finding) {
        const std::string lines = report.add(finding);
        if (options.json) {
            std::cerr << printable(lines);
        } else {
            print(lines);
        }
    });
    report.seconds = secondsSince(start);
    if (options.json) {
        printJson(report.toJson());
    } else {
        print(concat("\n", report.conclusion(), "\n"));
    }
    return passed ? exitDone : exitFailed;
}

}  // namespace layerlane::cli
