#include "core/inputs/text/tokenizer.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/json_file.h"
#include "core/base/strings.h"
#include "core/inputs/text/bpe.h"
#include "core/inputs/text/ranked_pairs.h"
#include "core/inputs/text/tokenizer_settings.h"
#include "core/inputs/text/unicode.h"
#include "core/inputs/text/vocabulary_files.h"

namespace layerlane {
namespace {

[[noreturn]] void refuseAbsentTokenizer(const std::filesystem::path& path) {
    throw InputError(concat(utf8(path), " is missing, so text cannot be turned into tokens. ",
                            "Put the model's tokenizer.json there, or give token ids (--input-ids)."));
}

TokenizerDescription describeTokenizer(TokenizerFiles& files) {
    if (const JsonView document = files.json("tokenizer.json")) {
        const auto model = TokenModel::fromJson(document["model"]);
        return {model, describeStepsWithSettings(files, *model), utf8(files.pathOf("tokenizer.json"))};
    }
    std::optional<TokenizerDescription> description = describeVocabularyFiles(files);
    if (!description) description = describeRankedPairs(files);
    if (!description) refuseAbsentTokenizer(files.pathOf("tokenizer.json"));
    return std::move(*description);
}

/// Byte pairs keep the text's own spaces, so transformers wants to be asked twice before it changes them.
bool asksToCloseUpSpaces(const JsonView& config, const TokenModel& model) {
    return config["clean_up_tokenization_spaces"].flagOr(false) &&
           (dynamic_cast<const BytePairEncoding*>(&model) == nullptr ||
            config["clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"].flagOr(false));
}

}  // namespace

Tokenizer::Tokenizer(std::shared_ptr<const TokenModel> model, const JsonView& steps, const JsonView& config)
    : model_(std::move(model)),
      normalizer_(makeNormalizer(steps["normalizer"])),
      preTokenizer_(makePreTokenizer(steps["pre_tokenizer"])),
      postProcessor_(makePostProcessor(steps["post_processor"])),
      decoder_(makeTokenDecoder(steps["decoder"])),
      closesUpSpaces_(asksToCloseUpSpaces(config, *model_)),
      tokensById_(model_->tokensById()) {
    const bool splitsSpecialTokens = config["split_special_tokens"].flagOr(false);
    for (const JsonView& entry : steps["added_tokens"].elements()) {
        AddedTokens::Token token{entry["content"].text(), entry["id"].integer(),
                                 entry["single_word"].flagOr(false), entry["lstrip"].flagOr(false),
                                 entry["rstrip"].flagOr(false)};
        const bool special = entry["special"].flagOr(false);
        const bool normalized = entry["normalized"].flagOr(!special);
        addedIds_[token.content] = token.id;
        if (normalized) normalizer_(token.content);
        tokensById_[token.id] = token.content;
        if (special) specialIds_.insert(token.id);
        if (special && splitsSpecialTokens) continue;
        (normalized ? normalizedTokens_ : rawTokens_).add(std::move(token));
    }
}

Tokenizer Tokenizer::fromFolder(const std::filesystem::path& folder) {
    return fromFiles(TokenizerFiles(folder));
}

Tokenizer Tokenizer::fromFiles(TokenizerFiles files) {
    const TokenizerDescription description = describeTokenizer(files);
    Tokenizer tokenizer(description.model, JsonView(description.steps, description.source), files.config());
    tokenizer.tokensByRole_ = files.specialTokensByRole();
    return tokenizer;
}

std::vector<int64_t> Tokenizer::encode(const std::string& text, AddSpecialTokens add) const {
    if (!isValidUtf8(text)) throw InputError("The prompt is not valid UTF-8. Convert it to UTF-8 first.");
    std::vector<int64_t> ids;
    rawTokens_.extract({text, true}, ids, [&](TextPiece raw) {
        normalizer_(raw.text);
        normalizedTokens_.extract(raw, ids, [&](TextPiece piece) {
            std::vector<TextPiece> words{std::move(piece)};
            preTokenizer_(words);
            for (const TextPiece& word : words) model_->appendIds(word.text, ids);
        });
    });
    if (add == AddSpecialTokens::Yes) postProcessor_(ids);
    return ids;
}

bool Tokenizer::isFarLongerThan(std::string_view text, int64_t tokens) const {
    constexpr size_t partBytes = 16'384;
    // Cutting the text adds a few tokens, or a hundred where WordPiece has one token for an overlong word.
    constexpr int64_t tokensPerCut = 256;
    const auto continuesCharacter = [](char byte) {
        return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80;
    };
    // The rest is not worth reading once it has fewer bytes than there are tokens to spare.
    for (int64_t spare = tokens + tokens / 8; text.size() > partBytes && std::ssize(text) > spare;) {
        size_t end = partBytes;
        while (end > partBytes - 3 && continuesCharacter(text[end])) --end;
        const int64_t count = std::ssize(encode(std::string(text.substr(0, end)), AddSpecialTokens::No));
        spare -= std::max<int64_t>(count - tokensPerCut, 0);
        if (spare < 0) return true;
        text.remove_prefix(end);
    }
    return false;
}

std::string Tokenizer::decode(std::span<const int64_t> ids, SpecialTokens special) const {
    std::vector<std::string> tokens;
    for (const int64_t id : ids) {
        if (special == SpecialTokens::Skip && specialIds_.contains(id)) continue;
        const auto found = tokensById_.find(id);
        if (found != tokensById_.end()) tokens.push_back(found->second);
    }
    decoder_(tokens);
    std::string text = join(tokens, "");
    if (closesUpSpaces_) closeUpSpaces(text);
    return text;
}

bool Tokenizer::isUnsettled(std::string_view text) const {
    return text.ends_with(replacementCharacter) || (closesUpSpaces_ && mayCloseUp(text));
}

std::optional<int64_t> Tokenizer::idOf(const std::string& token) const {
    const auto added = addedIds_.find(token);
    return added != addedIds_.end() ? added->second : model_->find(token);
}

std::optional<int64_t> Tokenizer::idOfRole(const std::string& role,
                                           std::initializer_list<const char*> customary) const {
    if (const auto named = tokensByRole_.find(role); named != tokensByRole_.end())
        return named->second.empty() ? std::nullopt : idOf(named->second);
    for (const char* token : customary) {
        if (const auto id = idOf(token); id && specialIds_.contains(*id)) return id;
    }
    return std::nullopt;
}

TextStream::TextStream(const Tokenizer& tokenizer, std::vector<int64_t> prompt)
    : tokenizer_(tokenizer), window_(std::move(prompt)), shown_(window_.size()) {}

std::string TextStream::push(int64_t id) {
    window_.push_back(id);
    const std::string before = tokenizer_.decode(std::span(window_).first(shown_));
    const std::string after = tokenizer_.decode(window_);
    if (after == before || tokenizer_.isUnsettled(after)) return "";
    return release(before, after);
}

std::string TextStream::finish() {
    const std::string before = tokenizer_.decode(std::span(window_).first(shown_));
    const std::string after = tokenizer_.decode(window_);
    return after == before ? "" : release(before, after);
}

std::string TextStream::release(const std::string& before, const std::string& after) {
    // A stray byte can spoil the characters before it, which are already shown.
    const std::string text = after.starts_with(before)
                                 ? after.substr(before.size())
                                 : tokenizer_.decode(std::span(window_).subspan(shown_));
    window_.erase(window_.begin(), window_.begin() + static_cast<ptrdiff_t>(shown_));
    shown_ = window_.size();
    return text;
}

}  // namespace layerlane
