#include "core/inputs/text/vocabulary_files.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/inputs/text/added_token_list.h"

namespace layerlane {
namespace {

/// These files hold no rules for splitting text: those are in transformers' classes.
TokenizerClass classOfVocabulary(TokenizerFiles& files, bool hasMerges) {
    using enum TokenizerClass;
    const JsonView setting = tokenizerClassSetting(files);
    if (!setting) return hasMerges ? Gpt2 : Bert;
    const TokenizerClass kind = tokenizerClassNamed(setting.text());
    if (hasMerges ? kind == Gpt2 || kind == Roberta : kind == Bert) return kind;
    setting.fail(concat("is ", dumpJson(setting.json()), ", whose tokenizer Layerlane cannot build from ",
                        hasMerges ? "vocab.json" : "vocab.txt",
                        ". Put the model's tokenizer.json beside it, or give token ids (--input-ids)."));
}

/// It names its faults as tokenizer.json's section would.
TokenizerDescription withModel(Json section, std::string source) {
    const Json document = {{"model", std::move(section)}};
    auto model = TokenModel::fromJson(JsonView(document, source)["model"]);
    return {std::move(model), {}, std::move(source)};
}

std::vector<std::string> linesOfVocabulary(const std::string& text, const std::filesystem::path& path) {
    JsonCensus{.values = std::ranges::count(text, '\n')}.requireModest(utf8(path));
    std::vector<std::string> lines = split(text, '\n');
    if (!lines.empty() && lines.back().empty()) lines.pop_back();
    for (std::string& line : lines) {
        if (line.ends_with('\r')) line.pop_back();
    }
    return lines;
}

TokenizerDescription describeWordPiece(TokenizerFiles& files, const std::string& text) {
    const TokenizerClass kind = classOfVocabulary(files, false);
    Json vocabulary = Json::object();
    for (std::string& token : linesOfVocabulary(text, files.pathOf("vocab.txt")))
        appendMember(vocabulary, std::move(token), vocabulary.size());
    const JsonView unknown = files.specialToken("unk_token");
    TokenizerDescription description = withModel({{"type", "WordPiece"},
                                                  {"unk_token", unknown ? contentOfToken(unknown) : "[UNK]"},
                                                  {"vocab", std::move(vocabulary)}},
                                                 utf8(files.pathOf("vocab.txt")));
    const AddedTokenList added(files, kind, *description.model);
    description.steps = {{"added_tokens", added.entries()},
                         {"normalizer", describeBertNormalizer(files.config())},
                         {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
                         {"post_processor", added.framing("cls_token", "sep_token")},
                         {"decoder", {{"type", "WordPiece"}}}};
    return description;
}

TokenizerDescription describeBytePairs(TokenizerFiles& files, const JsonView& vocabulary) {
    const TokenizerClass kind = classOfVocabulary(files, true);
    const std::optional<std::string> text = files.text("merges.txt");
    if (!text) {
        throw InputError(concat(utf8(files.pathOf("merges.txt")),
                                " is missing, and vocab.json is of no use without it. ",
                                "Put it there, or give token ids (--input-ids)."));
    }
    std::vector<std::string> merges = linesOfVocabulary(*text, files.pathOf("merges.txt"));
    std::erase_if(merges,
                  [](const std::string& line) { return line.empty() || line.starts_with("#version"); });
    TokenizerDescription description =
        withModel({{"type", "BPE"}, {"vocab", vocabulary.json()}, {"merges", merges}},
                  utf8(files.pathOf("vocab.json")) + " with merges.txt");
    const AddedTokenList added(files, kind, *description.model);
    const JsonView config = files.config();
    description.steps = {
        {"added_tokens", added.entries()},
        {"pre_tokenizer",
         {{"type", "ByteLevel"}, {"add_prefix_space", config["add_prefix_space"].flagOr(false)}}},
        {"post_processor", kind == TokenizerClass::Roberta
                               ? added.framing("cls_token", "sep_token")
                               : added.framing(config["add_bos_token"].flagOr(false) ? "bos_token" : "",
                                               config["add_eos_token"].flagOr(false) ? "eos_token" : "")},
        {"decoder", {{"type", "ByteLevel"}}}};
    return description;
}

}  // namespace

std::optional<TokenizerDescription> describeVocabularyFiles(TokenizerFiles& files) {
    if (const auto text = files.text("vocab.txt")) return describeWordPiece(files, *text);
    if (const JsonView vocabulary = files.json("vocab.json")) return describeBytePairs(files, vocabulary);
    return std::nullopt;
}

}  // namespace layerlane
