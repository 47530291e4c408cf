#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace layerlane::cli {

/// The flags of all commands. Those not given leave the project's settings, or the defaults, in force.
struct Options {
    std::string command;
    std::string model;
    bool json = false;
    bool refresh = false;
    std::optional<std::string> dtype;
    std::optional<std::string> adapter;
    int threads = 0;

    std::optional<std::string> deviceMap;
    std::optional<std::string> maxMemory;
    std::optional<std::string> simulateGpus;
    std::optional<std::string> strategy;
    bool forAccelerate = false;
    std::optional<std::string> machine;
    /// Each is NAME or NAME=PATH.
    std::vector<std::string> hosts;
    std::optional<std::string> hostProgram;
    bool hasDirectLinks = false;
    std::optional<std::string> runsOn;
    std::optional<std::string> promptOn;
    std::optional<std::string> pack;
    std::optional<std::string> draft;
    std::optional<bool> cachesExperts;
    std::optional<std::string> storeAs;
    std::optional<std::string> cacheAs;
    std::optional<bool> cacheInRam;
    std::optional<int64_t> chunk;
    std::optional<std::string> diskReads;
    bool exact = false;
    std::optional<int64_t> batch;
    std::optional<int64_t> context;
    std::optional<std::string> projectFile;
    /// Whether an output may replace a file of another kind.
    bool force = false;
    std::string planFormat;

    /// As it was typed, or as it was read from `promptFile`.
    std::optional<std::string> prompt;
    std::optional<std::string> promptFile;
    std::optional<std::string> inputIds;
    std::optional<std::string> inputsFile;
    std::vector<std::string> images;
    std::vector<std::string> sounds;
    std::optional<bool> chat;
    std::optional<bool> fuse;
    std::optional<int64_t> maxNewTokens;
    std::optional<std::string> outputsFile;
    std::optional<std::string> traceFile;
    bool noProfile = false;
    std::optional<int64_t> warmUps;
    std::optional<int64_t> repeats;
    std::optional<double> temperature;
    std::optional<int64_t> topK;
    std::optional<double> topP;
    std::optional<double> minP;
    std::optional<int64_t> seed;

    std::optional<std::string> system;
    std::optional<bool> think;
    std::string listen = "127.0.0.1";
    int port = 8080;
    std::vector<std::string> allowedHosts;
    std::vector<std::string> allowedOrigins;

    std::string saveFolder;
    std::string saveFormat = "safetensors";
    std::optional<std::string> maxShardSize;
    bool mergesAdapter = false;

    bool fitsLeastLoss = false;
    std::optional<std::string> mixSize;

    bool fullCheck = false;
    std::optional<std::string> checkPart;

    bool converses() const { return command == "chat" || command == "api"; }
    bool runsModel() const {
        return command == "run" || command == "verify" || command == "quality" || converses();
    }
};

/// Nothing if help or the version was asked for, and has been printed. Throws InputError on bad usage.
std::optional<Options> parseOptions(int argc, char** argv);

}  // namespace layerlane::cli
