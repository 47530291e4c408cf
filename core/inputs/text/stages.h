#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/base/json_view.h"

// The steps of tokenizer.json around the vocabulary. Each is built from its own section of the file; an
// absent section changes nothing.
namespace layerlane {

/// Rewrites its argument in place.
template <typename Subject>
using Stage = std::function<void(Subject&)>;

struct TextPiece {
    std::string text;
    /// Whether the whole input starts here.
    bool first = false;
};

using Normalizer = Stage<std::string>;
using PreTokenizer = Stage<std::vector<TextPiece>>;
using PostProcessor = Stage<std::vector<int64_t>>;
using TokenDecoder = Stage<std::vector<std::string>>;

Normalizer makeNormalizer(const JsonView& section);
PreTokenizer makePreTokenizer(const JsonView& section);
PostProcessor makePostProcessor(const JsonView& section);
TokenDecoder makeTokenDecoder(const JsonView& section);

/// Puts these ids around every input.
PostProcessor framing(const std::vector<int64_t>& before, const std::vector<int64_t>& after);

/// The byte that a token such as "<0x0A>" stands for.
std::optional<char> fallbackByte(std::string_view token);

/// Takes back the spaces that splitting put before English punctuation and contractions.
void closeUpSpaces(std::string& text);
/// Whether more text could make closeUpSpaces change the end of this.
bool mayCloseUp(std::string_view text);

[[noreturn]] void refuseTokenizerPart(const JsonView& setting);

/// Text that a stage may put in at every character.
constexpr size_t longestInsertion = 64;
std::string insertedText(const JsonView& setting);

/// Where a Metaspace section puts a space in front: "always", "first" or "never".
std::string prependScheme(const JsonView& section);

/// The steps that a Sequence lists under `key`, with those of inner sequences in their place.
std::vector<JsonView> stageSections(const JsonView& sequence, const char* key);

/// Steps that each double the text would otherwise fill the memory.
void requireModestGrowth(size_t before, size_t after);

template <typename Subject>
size_t subjectSize(const Subject& subject) {
    if constexpr (std::is_same_v<Subject, std::string>) {
        return subject.size();
    } else if constexpr (std::is_same_v<Subject, TextPiece>) {
        return subject.text.size();
    } else if constexpr (std::is_integral_v<Subject>) {
        return 1;
    } else {
        size_t size = 0;
        for (const auto& part : subject) size += subjectSize(part);
        return size;
    }
}

/// Runs the stages that `make` builds from the steps of a Sequence.
template <typename Subject>
Stage<Subject> stageSequence(const JsonView& sequence, const char* key,
                             Stage<Subject> (*make)(const JsonView&)) {
    std::vector<Stage<Subject>> stages;
    for (const JsonView& section : stageSections(sequence, key)) stages.push_back(make(section));
    return [stages](Subject& subject) {
        const size_t before = subjectSize(subject);
        for (const Stage<Subject>& stage : stages) {
            stage(subject);
            requireModestGrowth(before, subjectSize(subject));
        }
    };
}

}  // namespace layerlane
