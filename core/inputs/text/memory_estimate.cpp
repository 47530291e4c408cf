#include "core/inputs/text/memory_estimate.h"

#include <algorithm>
#include <string>

#include "core/base/error.h"
#include "core/base/json.h"
#include "core/base/platform/file.h"
#include "core/inputs/text/tokenizer_files.h"

namespace layerlane {
namespace {

// Measured with vocabularies of 49,000 to 262,000 tokens, and rounded up.
/// A token is in two hash tables, and a merge in one.
constexpr int64_t heldPerToken = 224;
constexpr int64_t heldPerMerge = 64;
/// A GGUF tells the size of its tokens' text, so that is counted apart.
constexpr int64_t heldPerGgufToken = 160;
/// While loading there is also the parsed file, in which an entry may be an array of two values.
constexpr int64_t loadingPerEntry = 260;
constexpr int64_t loadingPerArray = 220;

struct VocabularyCount {
    int64_t fileBytes = 0;
    /// Tokens and merges.
    int64_t entries = 0;
    int64_t arrays = 0;
    int64_t widestObject = 0;

    void add(const std::filesystem::path& file) {
        if (!isFile(file)) return;
        const std::string text = readTextFile(file);
        fileBytes += std::ssize(text);
        if (file.extension() != ".json") {
            entries += std::ranges::count(text, '\n');
            return;
        }
        const JsonCensus census = JsonCensus::of(text);
        // A pair counts as three values.
        const int64_t pairs = std::min<int64_t>(std::ranges::count(text, '['), census.values / 3);
        arrays += pairs;
        entries += census.values - 2 * pairs;
        widestObject = std::max(widestObject, census.widestObject);
    }

    /// A vocabulary that has merges is an object, with a few merges for each member.
    int64_t tokens() const { return 8 * widestObject >= entries ? std::min(widestObject, entries) : entries; }
};

}  // namespace

TokenizerMemory estimateTokenizerMemory(const std::filesystem::path& folder) {
    VocabularyCount count;
    try {
        count.add(folder / "tokenizer.json");
        if (count.fileBytes == 0) {
            for (const char* name : vocabularyFileNames) count.add(folder / name);
        }
    } catch (const InputError&) {
        // Loading it will say what is wrong, if it is ever needed.
        return {};
    }
    return {heldPerToken * count.tokens() + heldPerMerge * (count.entries - count.tokens()),
            count.fileBytes + loadingPerEntry * count.entries + loadingPerArray * count.arrays};
}

TokenizerMemory estimateTokenizerMemory(const GgufVocabulary& vocabulary) {
    const int64_t held = heldPerGgufToken * vocabulary.tokens.count + 2 * vocabulary.tokens.bytes +
                         heldPerMerge * vocabulary.merges.count;
    // The lists are read one at a time.
    return {held, held + std::max(vocabulary.tokens.bytes, vocabulary.merges.bytes)};
}

}  // namespace layerlane
