#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/text/added_tokens.h"
#include "core/text/stages.h"
#include "core/text/token_model.h"
#include "core/text/tokenizer_files.h"

namespace layerlane {

/// Whether to put in the tokens that frame an input, such as BERT's [CLS] and [SEP]. A chat template writes
/// them itself.
enum class AddSpecialTokens : uint8_t { No, Yes };

/// Text to token ids and back, as a tokenizer.json describes it.
class Tokenizer {
public:
    explicit Tokenizer(const JsonView& document);
    static Tokenizer fromFile(const std::filesystem::path& path);
    /// From tokenizer.json; without one, from vocab.txt or from vocab.json and merges.txt.
    static Tokenizer fromFolder(const std::filesystem::path& folder);
    static Tokenizer fromFiles(TokenizerFiles files);

    /// Special tokens that are written in the text are recognised either way.
    std::vector<int64_t> encode(const std::string& text, AddSpecialTokens add = AddSpecialTokens::Yes) const;
    /// Leaves out special tokens, and ids that have no token (embedding tables are often padded).
    std::string decode(std::span<const int64_t> ids) const;

private:
    std::shared_ptr<const TokenModel> model_;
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
    /// What is still held back when there are no more tokens. An unfinished character becomes U+FFFD.
    std::string finish();

private:
    std::string release(const std::string& before, const std::string& after);

    const Tokenizer& tokenizer_;
    /// Tokens already shown, since decoding depends on what came before, and then those held back.
    std::vector<int64_t> window_;
    size_t shown_;
};

}  // namespace layerlane
