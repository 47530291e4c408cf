#include <numeric>

#include "core/checkpoint/formats/gguf_tokenizer_keys.h"
#include "core/inputs/text/gguf_special_tokens.h"
#include "core/inputs/tokenizer_source.h"
#include "tests/support/tokenizer_cases.h"

namespace layerlane::test {

class GgufTokenizerTest : public QObject {
    Q_OBJECT

    static GgufVocabulary vocabularyIn(const std::string& name, const Json& values = Json::object()) {
        const auto file = std::make_shared<const InputFile>(fixture(concat("tokenizers/", name, ".gguf")));
        GgufVocabulary vocabulary = vocabularyOf(readGguf(file).metadata);
        vocabulary.values.update(values);
        return vocabulary;
    }

    static std::string digestsOf(const std::vector<std::string>& lines) {
        constexpr ptrdiff_t linesPerDigest = 100;
        std::string digests;
        for (ptrdiff_t at = 0; at < std::ssize(lines); at += linesPerDigest) {
            const ptrdiff_t end = std::min(at + linesPerDigest, std::ssize(lines));
            digests += shortDigest(join({lines.begin() + at, lines.begin() + end}, "\n"));
        }
        return digests;
    }

    template <typename Entry>
    static GgufVocabulary::List<Entry> listOf(const std::vector<Entry>& entries) {
        return {std::ssize(entries), 0, [entries](const std::function<void(Entry)>& visit) {
                    for (const Entry& entry : entries) visit(entry);
                }};
    }

private Q_SLOTS:
    /// Expected values come from tests/reference/make_gguf_tokenizers.py.
    void matchesLlamaCpp_data() {
        QTest::addColumn<std::string>("description");
        for (const Json& row : readJsonFile(fixture("tokenizers/gguf_cases.json")))
            QTest::newRow(row["name"].get<std::string>().c_str()) << dumpJson(row);
    }

    void matchesLlamaCpp() {
        QFETCH(const std::string, description);
        const Json row = parseJson(description, "");
        const GgufVocabulary vocabulary = vocabularyIn(row["file"], row["values"]);
        const Tokenizer tokenizer = Tokenizer::fromGguf(vocabulary);
        const auto decodeBothWays = [&](const std::vector<int64_t>& ids) {
            return concat(tokenizer.decode(ids), "|",
                          tokenizer.decode(std::vector(ids.rbegin(), ids.rend()), SpecialTokens::Keep));
        };
        std::vector<std::string> encoded;
        std::vector<std::string> decoded;
        for (const Json& text : readJsonFile(fixture("tokenizers/texts.json"))) {
            const std::vector<int64_t> ids = tokenizer.encode(text.get<std::string>());
            encoded.push_back(joinIntegers(ids, " "));
            decoded.push_back(decodeBothWays(ids));
        }
        std::vector<int64_t> every(static_cast<size_t>(vocabulary.tokens.count));
        std::iota(every.begin(), every.end(), 0);
        decoded.push_back(decodeBothWays(every));
        COMPARE_JSON(Json(digestsOf(encoded)), row["ids"]);
        COMPARE_JSON(Json(digestsOf(decoded)), row["decoded"]);
        COMPARE_JSON(Json(GgufSpecialTokens(vocabulary).stops), row["stops"]);
    }

    void aStreamGivesTheTextBack() {
        const std::string text = " Hello  wor\tld's 42\n\ncafé 你好🙂";
        for (const char* name : {"byte_pairs", "scored_pairs", "character_pairs"}) {
            const Tokenizer tokenizer = Tokenizer::fromGguf(vocabularyIn(name));
            TextStream stream(tokenizer, {});
            std::string streamed;
            for (const int64_t id : tokenizer.encode(text)) streamed += stream.push(id);
            // SentencePiece puts a space after a token that is matched whole.
            QCOMPARE(streamed + stream.finish(), std::string_view(name) == "scored_pairs"
                                                     ? std::string(" Hello  wor\tld's 42\n\ncafé  你好🙂")
                                                     : text);
        }
    }

    void aChatHasOneBos() {
        const auto chatWith = [](const char* source, bool addsBos) {
            const auto files = TokenizerSource::inGguf(vocabularyIn(
                "byte_pairs",
                {{"tokenizer.chat_template", source}, {"tokenizer.ggml.add_bos_token", addsBos}}));
            const Tokenizer tokenizer = files->load();
            return tokenizer.decode(files->encodeAsChat(tokenizer, "Hi"), SpecialTokens::Keep);
        };
        const char* written = "{{ bos_token + messages[0].content + eos_token }}";
        const char* leftOut = "{{ messages[0].content }}";
        QCOMPARE(chatWith(written, true), "<s>Hi<|endoftext|>");
        QCOMPARE(chatWith(written, false), "<s>Hi<|endoftext|>");
        QCOMPARE(chatWith(leftOut, true), "<s>Hi");
        QCOMPARE(chatWith(leftOut, false), "Hi");
    }

    void theTemplateComesFromTheFile() {
        GgufVocabulary vocabulary = vocabularyIn("scored_pairs");
        const std::optional<ChatFormat> format = ChatFormat::fromGguf(vocabulary);
        if (!format) QFAIL("The template is overlooked.");
        QCOMPARE(format->render({{"user", "Hi"}}), "<|im_start|>user\nHi</s><|im_start|>assistant\n");
        vocabulary.values["tokenizer.chat_template"] = "\xFF";
        VERIFY_THROWS(InputError, "not valid UTF-8", ChatFormat::fromGguf(vocabulary));
        vocabulary.values.erase("tokenizer.chat_template");
        QVERIFY(!ChatFormat::fromGguf(vocabulary));
    }

    void unknownRulesAreRefusedByName() {
        const auto loadWith = [](const char* key, const Json& value) {
            Tokenizer::fromGguf(vocabularyIn("byte_pairs", {{concat("tokenizer.ggml.", key), value}}));
        };
        VERIFY_THROWS(InputError, "\"llama9\"", loadWith("pre", "llama9"));
        VERIFY_THROWS(InputError, "'tokenizer.ggml.pre' is missing", loadWith("pre", nullptr));
        VERIFY_THROWS(InputError, "\"rwkv\"", loadWith("model", "rwkv"));
        VERIFY_THROWS(InputError, "\"first\"", loadWith("metaspace.prepend_scheme", "first"));
        VERIFY_THROWS(InputError, "'tokenizer.ggml.bos_token_id'", loadWith("bos_token_id", 100'000));
    }

    void damagedListsAreRefused() {
        GgufVocabulary vocabulary = vocabularyIn("byte_pairs");
        vocabulary.merges = listOf<std::string_view>({"ab"});
        VERIFY_THROWS(InputError, "not a pair", Tokenizer::fromGguf(vocabulary));
        vocabulary.merges.count = 1 << 22;
        VERIFY_THROWS(InputError, "more than 2097152", Tokenizer::fromGguf(vocabulary));

        vocabulary = vocabularyIn("scored_pairs");
        vocabulary.scores = listOf<double>({1});
        VERIFY_THROWS(InputError, "'tokenizer.ggml.scores'", Tokenizer::fromGguf(vocabulary));
        vocabulary.types = listOf<double>({1});
        VERIFY_THROWS(InputError, "'tokenizer.ggml.token_type'", Tokenizer::fromGguf(vocabulary));
        vocabulary.tokens = listOf<std::string_view>({});
        VERIFY_THROWS(InputError, "--input-ids", Tokenizer::fromGguf(vocabulary));
        QVERIFY(!TokenizerSource::inGguf(vocabulary)->hasVocabulary());
    }
};

LAYERLANE_SUITE(GgufTokenizerTest)

}  // namespace layerlane::test

#include "gguf_tokenizer_test.moc"
