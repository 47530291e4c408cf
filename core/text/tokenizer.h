#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/text/added_tokens.h"
#include "core/text/bpe.h"
#include "core/text/stages.h"

namespace layerlane {

/// Text to token ids and back, as a tokenizer.json describes it.
class Tokenizer {
public:
    explicit Tokenizer(const JsonView& document);
    static Tokenizer fromFile(const std::filesystem::path& path);

    /// Adds the special tokens that the file's post-processor asks for.
    std::vector<int64_t> encode(const std::string& text) const;
    /// Leaves out special tokens, and ids that have no token (embedding tables are often padded).
    std::string decode(std::span<const int64_t> ids) const;

private:
    BytePairEncoding model_;
    Normalizer normalizer_;
    PreTokenizer preTokenizer_;
    PostProcessor postProcessor_;
    TokenDecoder decoder_;
    AddedTokens rawTokens_;
    AddedTokens normalizedTokens_;
    std::unordered_map<int64_t, std::string> printedTokens_;
};

/// Turns tokens into text as they are generated, never splitting a character.
class TextStream {
public:
    TextStream(const Tokenizer& tokenizer, std::vector<int64_t> prompt);

    /// The text that `id` completes, which may be none.
    std::string push(int64_t id);

private:
    const Tokenizer& tokenizer_;
    /// Tokens already shown, since decoding depends on what came before, and then those held back.
    std::vector<int64_t> window_;
    size_t shown_;
};

}  // namespace layerlane
