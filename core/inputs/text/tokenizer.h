#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/inputs/text/added_tokens.h"
#include "core/inputs/text/stages.h"
#include "core/inputs/text/token_model.h"
#include "core/inputs/text/tokenizer_files.h"

namespace layerlane {

/// Whether to put in the tokens that frame an input, such as BERT's [CLS] and [SEP]. A chat template writes
/// them itself.
enum class AddSpecialTokens : uint8_t { No, Yes };

enum class SpecialTokens : uint8_t { Skip, Keep };

/// Text to token ids and back, as a tokenizer.json or a GGUF's metadata describes it.
class Tokenizer {
public:
    /// From tokenizer.json; without one, from vocab.txt, from vocab.json and merges.txt, from tiktoken.model
    /// or from tekken.json. The settings beside them count.
    static Tokenizer fromFolder(const std::filesystem::path& folder);
    static Tokenizer fromFiles(TokenizerFiles files);
    static Tokenizer fromGguf(const GgufVocabulary& vocabulary);

    /// Special tokens that are written in the text are recognised either way.
    std::vector<int64_t> encode(const std::string& text, AddSpecialTokens add = AddSpecialTokens::Yes) const;
    /// Whether the text is well over so many tokens. It reads no more of it than it must, a part at a time,
    /// so the answer is no for a text that is only a little longer.
    bool isFarLongerThan(std::string_view text, int64_t tokens) const;
    /// Leaves out ids that have no token (embedding tables are often padded).
    std::string decode(std::span<const int64_t> ids, SpecialTokens special = SpecialTokens::Skip) const;

    /// Whether the end of decoded text may still change when more tokens follow.
    bool isUnsettled(std::string_view text) const;

    /// Of a token as the vocabulary spells it, such as "<|en|>" or "##ing".
    std::optional<int64_t> idOf(const std::string& token) const;
    /// The id of the special token that has a role such as "mask_token". The files beside the vocabulary name
    /// it; if they do not, it is the first of the `customary` spellings that is a special token.
    std::optional<int64_t> idOfRole(const std::string& role,
                                    std::initializer_list<const char*> customary) const;
    std::optional<int64_t> maskId() const { return idOfRole("mask_token", {"[MASK]", "<mask>"}); }

private:
    Tokenizer() = default;
    /// `steps` are tokenizer.json's other sections, and `config` is tokenizer_config.json.
    Tokenizer(std::shared_ptr<const TokenModel> model, const JsonView& steps, const JsonView& config);

    std::shared_ptr<const TokenModel> model_;
    Normalizer normalizer_;
    PreTokenizer preTokenizer_;
    PostProcessor postProcessor_;
    TokenDecoder decoder_;
    bool closesUpSpaces_ = false;
    AddedTokens rawTokens_;
    AddedTokens normalizedTokens_;
    /// What the decoder is given for each id.
    std::unordered_map<int64_t, std::string> tokensById_;
    std::unordered_map<std::string, int64_t> addedIds_;
    std::unordered_set<int64_t> specialIds_;
    std::map<std::string, std::string> tokensByRole_;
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
