// tokenizer_bench FILE.gguf TEXTS.json
// Prints the token ids that a GGUF's tokenizer gives each text in a list, and what it cost to load.

#include <chrono>
#include <iostream>

#include "core/base/platform/file.h"
#include "core/base/platform/json_file.h"
#include "core/checkpoint/formats/gguf_tokenizer_keys.h"
#include "core/inputs/text/gguf_special_tokens.h"
#include "core/inputs/tokenizer_source.h"

namespace layerlane {
namespace {

Json tokenizeTexts(const std::filesystem::path& file, const Json& texts) {
    const GgufVocabulary vocabulary =
        vocabularyOf(readGguf(std::make_shared<const InputFile>(file)).metadata);
    const auto source = TokenizerSource::inGguf(vocabulary);
    const auto start = std::chrono::steady_clock::now();
    const Tokenizer tokenizer = source->load();
    const std::chrono::duration<double> loading = std::chrono::steady_clock::now() - start;
    Json ids = Json::array();
    for (const Json& text : texts) ids.push_back(tokenizer.encode(text.get<std::string>()));
    return {{"token_ids", ids},
            {"stop_tokens", GgufSpecialTokens(vocabulary).stops},
            {"loading_seconds", loading.count()},
            {"estimated_bytes", source->estimateMemory().whileLoading}};
}

}  // namespace
}  // namespace layerlane

int main(int argc, char** argv) {
    using namespace layerlane;
    if (argc != 3) return 2;
    try {
        std::cout << dumpJson(tokenizeTexts(argv[1], readJsonFile(argv[2]))) << '\n';
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
