#include "core/text/vocabulary_files.h"

#include <map>
#include <set>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/platform/file.h"
#include "core/text/token_model.h"

namespace layerlane {
namespace {

/// These files hold no rules for splitting text: those are in transformers' classes.
enum class TokenizerFamily : uint8_t { Bert, Gpt2, Roberta };

TokenizerFamily familyOfTokenizer(TokenizerFiles& files, bool hasMerges) {
    using enum TokenizerFamily;
    static const std::map<std::string, TokenizerFamily> byName = {
        {"bert", Bert}, {"distilbert", Bert}, {"electra", Bert}, {"gpt2", Gpt2},      {"gpt_neo", Gpt2},
        {"gptj", Gpt2}, {"opt", Gpt2},        {"bart", Roberta}, {"roberta", Roberta}};
    JsonView setting = files.config()["tokenizer_class"];
    for (const char* key : {"tokenizer_class", "model_type"}) {
        if (!setting) setting = files.json("config.json")[key];
    }
    if (!setting) return hasMerges ? Gpt2 : Bert;
    const std::string name = lowered(setting.text());
    const auto found = byName.find(name.substr(0, name.find("tokenizer")));
    if (found == byName.end() || (found->second != Bert) != hasMerges) {
        setting.fail(concat("is ", dumpJson(setting.json()), ", whose tokenizer Layerlane cannot build from ",
                            hasMerges ? "vocab.json" : "vocab.txt",
                            ". Put the model's tokenizer.json beside it, or give token ids (--input-ids)."));
    }
    return found->second;
}

std::map<std::string, std::string> defaultSpecialTokens(TokenizerFamily family) {
    if (family == TokenizerFamily::Bert) {
        return {{"unk_token", "[UNK]"},
                {"sep_token", "[SEP]"},
                {"pad_token", "[PAD]"},
                {"cls_token", "[CLS]"},
                {"mask_token", "[MASK]"}};
    }
    if (family == TokenizerFamily::Roberta) {
        return {{"bos_token", "<s>"},   {"eos_token", "</s>"}, {"unk_token", "<unk>"},  {"sep_token", "</s>"},
                {"pad_token", "<pad>"}, {"cls_token", "<s>"},  {"mask_token", "<mask>"}};
    }
    const std::string end = "<|endoftext|>";
    return {{"bos_token", end}, {"eos_token", end}, {"unk_token", end}};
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

/// Gathers the added tokens, which are spread over the config and two older files.
class AddedTokenList {
public:
    AddedTokenList(TokenizerFiles& files, TokenizerFamily family, const JsonView& vocabulary) {
        for (const JsonView& entry : vocabulary.members())
            setId(entry.key(), entry.integer(0, TokenModel::largestId));
        readSpecialTokens(files, family);
        readNumberedTokens(files);
        for (const Json& token : specialTokens_) add(JsonView(token, utf8(files.pathOf(""))));
    }

    const Json& entries() const { return entries_; }
    /// Empty if no token has the role.
    std::string contentOf(const std::string& role) const {
        return roles_.contains(role) ? roles_.at(role) : "";
    }

    /// A post-processor that puts the tokens with these roles around the text. Either role may be empty.
    Json framing(const std::string& first, const std::string& last) const {
        Json section{{"type", "TemplateProcessing"}, {"single", Json::array()}};
        const auto append = [&](const std::string& role) {
            if (!roles_.contains(role)) return;
            section["single"].push_back({{"SpecialToken", {{"id", role}}}});
            section["special_tokens"][role]["ids"] = Json::array({ids_.at(roles_.at(role))});
        };
        append(first);
        section["single"].push_back({{"Sequence", {{"id", "A"}}}});
        append(last);
        return section;
    }

private:
    void setId(const std::string& content, int64_t id) {
        ids_[content] = id;
        nextId_ = std::max(nextId_, id + 1);
    }

    void readSpecialTokens(TokenizerFiles& files, TokenizerFamily family) {
        const auto keep = [&](const JsonView& token) {
            specialContents_.insert(contentOfToken(token));
            specialTokens_.push_back(token.json());
        };
        const auto defaults = defaultSpecialTokens(family);
        for (const std::string& role : files.specialTokenRoles()) {
            const Json fallback = defaults.contains(role) ? Json(defaults.at(role)) : Json();
            const JsonView setting = files.specialToken(role);
            if (const JsonView token = setting.exists() ? setting : JsonView(fallback, "")) {
                roles_[role] = contentOfToken(token);
                keep(token);
            }
        }
        for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
            const JsonView list = files.specialToken(key);
            for (const JsonView& token : list.json().is_object() ? list.members() : list.elements())
                keep(token);
        }
    }

    void readNumberedTokens(TokenizerFiles& files) {
        if (const JsonView listed = files.config()["added_tokens_decoder"]) {
            for (const JsonView& token : listed.members()) {
                const int64_t id = parseInteger(token.key()).value_or(-1);
                if (id < 0 || id > TokenModel::largestId)
                    token.fail("is not a token id. Download the file again.");
                setId(token["content"].text(), id);
                add(token);
            }
            return;
        }
        for (const JsonView& entry : files.json("added_tokens.json").members()) {
            setId(entry.key(), entry.integer(0, TokenModel::largestId));
            const Json token = entry.key();
            add(JsonView(token, ""));
        }
    }

    /// The first mention of a token says how it is matched.
    void add(const JsonView& token) {
        const std::string content = contentOfToken(token);
        if (!added_.insert(content).second) return;
        if (!ids_.contains(content)) setId(content, nextId_);
        Json entry = token.json().is_object() ? token.json() : Json{{"content", content}};
        entry["id"] = ids_.at(content);
        if (specialContents_.contains(content)) entry["special"] = true;
        entries_.push_back(std::move(entry));
    }

    std::unordered_map<std::string, int64_t> ids_;
    int64_t nextId_ = 0;
    std::map<std::string, std::string> roles_;
    std::vector<Json> specialTokens_;
    std::set<std::string> specialContents_;
    std::set<std::string> added_;
    Json entries_ = Json::array();
};

Json describeWordPiece(TokenizerFiles& files, const std::string& text) {
    const TokenizerFamily family = familyOfTokenizer(files, false);
    Json vocabulary = Json::object();
    for (std::string& token : linesOfVocabulary(text, files.pathOf("vocab.txt")))
        appendMember(vocabulary, std::move(token), vocabulary.size());
    const AddedTokenList added(files, family, JsonView(vocabulary, ""));
    const JsonView config = files.config();
    const bool lowercase = config["do_lower_case"].flagOr(true);
    return {{"added_tokens", added.entries()},
            {"normalizer",
             {{"type", "BertNormalizer"},
              {"lowercase", lowercase},
              {"strip_accents", config["strip_accents"].flagOr(lowercase)},
              {"handle_chinese_chars", config["tokenize_chinese_chars"].flagOr(true)}}},
            {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
            {"post_processor", added.framing("cls_token", "sep_token")},
            {"decoder", {{"type", "WordPiece"}}},
            {"model",
             {{"type", "WordPiece"},
              {"unk_token", added.contentOf("unk_token")},
              {"vocab", std::move(vocabulary)}}}};
}

Json describeBytePairs(TokenizerFiles& files, const JsonView& vocabulary) {
    const TokenizerFamily family = familyOfTokenizer(files, true);
    const std::optional<std::string> text = files.text("merges.txt");
    if (!text) {
        throw InputError(concat(utf8(files.pathOf("merges.txt")),
                                " is missing, and vocab.json is of no use without it. ",
                                "Put it there, or give token ids (--input-ids)."));
    }
    std::vector<std::string> merges = linesOfVocabulary(*text, files.pathOf("merges.txt"));
    std::erase_if(merges,
                  [](const std::string& line) { return line.empty() || line.starts_with("#version"); });
    const AddedTokenList added(files, family, vocabulary);
    const JsonView config = files.config();
    return {{"added_tokens", added.entries()},
            {"pre_tokenizer",
             {{"type", "ByteLevel"}, {"add_prefix_space", config["add_prefix_space"].flagOr(false)}}},
            {"post_processor", family == TokenizerFamily::Roberta
                                   ? added.framing("cls_token", "sep_token")
                                   : added.framing(config["add_bos_token"].flagOr(false) ? "bos_token" : "",
                                                   config["add_eos_token"].flagOr(false) ? "eos_token" : "")},
            {"decoder", {{"type", "ByteLevel"}}},
            {"model", {{"type", "BPE"}, {"vocab", vocabulary.json()}, {"merges", merges}}}};
}

}  // namespace

std::optional<TokenizerDescription> describeVocabularyFiles(TokenizerFiles& files) {
    if (const auto text = files.text("vocab.txt"))
        return {{describeWordPiece(files, *text), utf8(files.pathOf("vocab.txt"))}};
    if (const JsonView vocabulary = files.json("vocab.json"))
        return {
            {describeBytePairs(files, vocabulary), utf8(files.pathOf("vocab.json")) + " with merges.txt"}};
    return std::nullopt;
}

std::optional<TokenizerDescription> describeLlamaTokenizer(TokenizerFiles& files) {
    const JsonView config = files.config();
    const JsonView written = files.json("tokenizer.json");
    if (!config["tokenizer_class"].textOr("").starts_with("LlamaTokenizer") ||
        !written["model"]["byte_fallback"].flagOr(false) ||
        files.json("config.json")["model_type"].textOr("llama") != "llama") {
        return std::nullopt;
    }
    const char* scheme = config["legacy"].flagOr(false) ? "always" : "first";
    Json document = written.json();
    document["normalizer"] = nullptr;
    document["pre_tokenizer"] = {
        {"type", "Metaspace"},
        {"replacement", "▁"},
        {"split", false},
        {"prepend_scheme", config["add_prefix_space"].flagOr(true) ? scheme : "never"}};
    return {{std::move(document), utf8(files.pathOf("tokenizer.json"))}};
}

}  // namespace layerlane
