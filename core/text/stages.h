#pragma once

#include <cstdint>
#include <functional>
#include <string>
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

[[noreturn]] void refuseTokenizerPart(const JsonView& setting);

/// Runs the stages that `make` builds from each element of `list`.
template <typename Subject>
Stage<Subject> stageSequence(const JsonView& list, Stage<Subject> (*make)(const JsonView&)) {
    std::vector<Stage<Subject>> stages;
    for (const JsonView& element : list.elements()) stages.push_back(make(element));
    return [stages](Subject& subject) {
        for (const Stage<Subject>& stage : stages) stage(subject);
    };
}

}  // namespace layerlane
