#include "core/link/processes.h"

#include <exception>

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/link/meeting.h"

namespace layerlane {
namespace {

int numberInVariable(const char* name, int fallback) {
    const std::optional<std::string> text = environmentVariable(name);
    const std::optional<int64_t> number = text ? parseInteger(trimmed(*text)) : fallback;
    if (!number || *number < 0 || *number > UINT16_MAX)
        throw InputError(
            concat(name, " is ", inQuotes(text.value_or("")), ". Make it a number up to 65535."));
    return static_cast<int>(*number);
}

}  // namespace

Processes::Options Processes::Options::fromEnvironment() {
    Options options;
    options.rank = numberInVariable("RANK", 0);
    options.localRank = numberInVariable("LOCAL_RANK", options.rank);
    options.count = numberInVariable("WORLD_SIZE", 1);
    options.address = environmentVariable("MASTER_ADDR").value_or(options.address);
    options.port = numberInVariable("MASTER_PORT", options.port);
    options.meetsAtLauncher = environmentVariable("TORCHELASTIC_USE_AGENT_STORE") == "True";
    return options;
}

Processes::Processes(Options options) : options_(std::move(options)) {
    if (localRank() < 0 || localRank() > rank() || rank() >= count())
        throw InputError(concat("No process has rank ", rank(), " and local rank ", localRank(), " among ",
                                count(), ". Check RANK, LOCAL_RANK and WORLD_SIZE."));
    if (count() > 1) agree_ = meet(options_);
}

void Processes::waitForEveryone() const {
    if (agree_) agree_(true);
}

void Processes::save(const std::function<void()>& write, Saver saver) const {
    std::exception_ptr failure;
    try {
        if (saver == Saver::MainProcess ? isMain() : isLocalMain()) write();
    } catch (...) {
        failure = std::current_exception();
    }
    const bool allSaved = !agree_ || agree_(!failure);
    if (failure) std::rethrow_exception(failure);
    if (!allSaved) throw Error("Another process failed to save.");
}

}  // namespace layerlane
