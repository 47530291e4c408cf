#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>

#include "app/cli/commands.h"
#include "app/cli/job.h"
#include "core/base/platform/console.h"
#include "core/base/strings.h"
#include "core/device/failure.h"
#include "core/engine/files/hub_refresh.h"
#include "core/engine/lend/lend.h"
#include "core/engine/serve/server.h"

namespace layerlane::cli {

int serveCommand(const Options& options) {
    const ExclusiveOutput output;
    Engine engine(options.threads);
    serve(
        engine, std::cin, [&](std::string_view line) { return output.write(line); },
        [] { std::_Exit(exitFailed); });
    return exitDone;
}

namespace {

int lendCommand(const Options& options) {
    lendThisComputer(options.threads, options.hasDirectLinks);
}

int dispatchCommand(int argc, char** argv) {
    const auto options = parseOptions(argc, argv);
    if (!options) return exitDone;
    const std::map<std::string, int (*)(const Options&)> commands = {
        {"inspect", &inspectCommand},     {"plan", &planCommand},   {"advise", &adviseCommand},
        {"quality", &qualityCommand},     {"run", &runCommand},     {"verify", &verifyCommand},
        {"tokenize", &tokenizeCommand},   {"serve", &serveCommand}, {"export", &torchExportCommand},
        {"calibrate", &calibrateCommand}, {"save", &saveCommand},   {"list", &listCommand},
        {"check-gpu", &checkGpuCommand},  {"chat", &chatCommand},   {"api", &apiCommand},
        {"lend", &lendCommand},
    };
    if (options->refresh && !options->model.empty()) refreshFromHub(modelNamedBy(*options));
    return commands.at(options->command)(*options);
}

int exitStatusOf(int argc, char** argv) {
    const PlainStreams streams;
    try {
        return dispatchCommand(argc, argv);
    } catch (const std::exception& error) {
        std::cerr << "error: " << printable(describeFailure(error).message) << '\n';
        return dynamic_cast<const InputError*>(&error) != nullptr ? exitBadInput : exitFailed;
    }
}

}  // namespace
}  // namespace layerlane::cli

int main(int argc, char** argv) {
    const int status = layerlane::cli::exitStatusOf(argc, argv);
    std::cout.flush();
    std::fflush(nullptr);
    // LibTorch would spend a sixth of a second unregistering its operators.
    std::_Exit(status);
}
