#pragma once

#include <optional>
#include <string>

#include "core/text/tokenizer_files.h"

namespace layerlane {

struct TokenizerDescription {
    /// In the form of tokenizer.json.
    Json document;
    /// The files that it was made from, for messages.
    std::string source;
};

/// The tokenizer that transformers builds from vocab.txt, or from vocab.json and merges.txt, and the settings
/// beside them. Nothing if there are no such files.
std::optional<TokenizerDescription> describeVocabularyFiles(TokenizerFiles& files);

/// For Llama 2 and its kin, transformers puts a space before the text by a rule of its own, whatever
/// tokenizer.json says. It shows after special tokens, and so in chats. Nothing for other models.
std::optional<TokenizerDescription> describeLlamaTokenizer(TokenizerFiles& files);

}  // namespace layerlane
