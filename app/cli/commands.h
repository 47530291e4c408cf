#pragma once

#include "app/cli/options.h"

// Each returns the exit status.
namespace layerlane::cli {

constexpr int exitDone = 0;
constexpr int exitFailed = 1;
constexpr int exitBadInput = 2;

int inspectCommand(const Options& options);
int adviseCommand(const Options& options);
int qualityCommand(const Options& options);
int planCommand(const Options& options);
int torchExportCommand(const Options& options);
int calibrateCommand(const Options& options);
int runCommand(const Options& options);
int verifyCommand(const Options& options);
int chatCommand(const Options& options);
int apiCommand(const Options& options);
int saveCommand(const Options& options);
int listCommand(const Options& options);
int tokenizeCommand(const Options& options);
int checkGpuCommand(const Options& options);
int serveCommand(const Options& options);

}  // namespace layerlane::cli
