// The other process in PlatformTest. Its first argument says what to do.

#include <cstdio>
#include <iostream>
#include <iterator>
#include <map>
#include <vector>

#include "core/base/platform/console.h"
#include "core/base/platform/file.h"
#include "core/base/platform/shared_files.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"

namespace layerlane::test {
namespace {

void waitToBeEnded() {
    // Not for ever, lest a failed test leave it behind.
    std::this_thread::sleep_for(std::chrono::minutes(1));
}

void answerAndWait(std::string_view answer = "ready") {
    std::cout << answer << '\n' << std::flush;
    waitToBeEnded();
}

void echo(const std::string& argument) {
    const std::string input(std::istreambuf_iterator<char>(std::cin), {});
    std::cout << argument << '|' << environmentVariable("PROBED").value_or("unset") << '|'
              << (standardOutputIsTerminal() || standardErrorIsTerminal() ? "terminal" : "pipes") << '|'
              << input;
}

void speakExclusively(const std::string& /*nothing*/) {
    {
        const ExclusiveOutput output;
        std::cout << "stray " << std::flush;
        std::fputs("words", stdout);
        output.write("ours\n");
        output.write(std::string(1 << 20, 'x'));
    }
    std::cout << "\nafter";
}

void serveSilently(const std::string& /*nothing*/) {
    const ExclusiveOutput output;
    output.write("ready\n");
    waitToBeEnded();
}

void holdLock(const std::string& path) {
    const FileLock lock(pathFromUtf8(path), [] {});
    answerAndWait();
}

void writeHalf(const std::string& path) {
    AtomicFile file(pathFromUtf8(path));
    file.write("half");
    answerAndWait();
}

void tie(const std::string& id) {
    answerAndWait(tieToThisProcess(parseInteger(id).value_or(-1)) ? "ready" : "unable");
}

void tellMemoryWhenAsked(const std::string& /*nothing*/) {
    std::cin.get();
    std::cout << hostMemory().total << ' ' << hostMemory().available;
}

}  // namespace
}  // namespace layerlane::test

int main(int argc, char** argv) try {
    using namespace layerlane::test;
    const layerlane::PlainStreams streams;
    const std::vector<std::string> arguments(argv, argv + argc);
    const std::map<std::string, void (*)(const std::string&)> tasks = {
        {"echo", &echo},
        {"exclusive", &speakExclusively},
        {"serve", &serveSilently},
        {"lock", &holdLock},
        {"write", &writeHalf},
        {"tie", &tie},
        {"memory", &tellMemoryWhenAsked},
    };
    tasks.at(arguments.at(1))(arguments.back());
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what();
    return 2;
}
