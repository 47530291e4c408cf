// fuzz_parsers TARGET CORPUS_FOLDER [libFuzzer's options]

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "core/base/log.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "tests/fuzz/targets.h"

namespace {

const layerlane::test::FuzzTarget* chosenTarget = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
    using namespace layerlane;
    for (const test::FuzzTarget& target : test::fuzzTargets()) {
        if (*argc > 2 && std::string_view(target.name) == (*argv)[1]) chosenTarget = &target;
    }
    if (chosenTarget == nullptr) {
        std::cerr << "usage: fuzz_parsers TARGET CORPUS_FOLDER|INPUT [libFuzzer's options]\ntargets:";
        for (const test::FuzzTarget& target : test::fuzzTargets()) std::cerr << ' ' << target.name;
        std::cerr << '\n';
        std::exit(2);
    }
    if (const std::filesystem::path corpus = (*argv)[2]; !isFile(corpus)) {
        createFolder(corpus);
        int number = 0;
        for (const std::string& seed : chosenTarget->seeds(LAYERLANE_FIXTURES))
            writeTextFile(corpus / concat("seed-", ++number), seed);
    }
    setWarningHandler([](const std::string&) {});
    std::copy(*argv + 2, *argv + (*argc)--, *argv + 1);
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    chosenTarget->accepts({reinterpret_cast<const char*>(data), size});
    return 0;
}
