#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/inputs/text/token_model.h"
#include "core/inputs/text/tokenizer_files.h"

namespace layerlane {

struct TokenizerDescription {
    std::shared_ptr<const TokenModel> model;
    /// The other sections, in the form of tokenizer.json.
    Json steps;
    /// The files that it was made from, for messages.
    std::string source;
};

/// The tokenizer that transformers builds from vocab.txt, or from vocab.json and merges.txt, and the settings
/// beside them. Nothing if there are no such files.
std::optional<TokenizerDescription> describeVocabularyFiles(TokenizerFiles& files);

}  // namespace layerlane
