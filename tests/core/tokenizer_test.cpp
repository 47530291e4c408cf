#include "tests/support/tokenizer_cases.h"

namespace layerlane::test {

class TokenizerTest : public QObject {
    Q_OBJECT

    static Tokenizer tokenizerOf(const std::string& text) {
        return tokenizerOfFiles({{"tokenizer.json", text}});
    }

    static Tokenizer tokenizerIn(const std::filesystem::path& file) {
        return tokenizerOf(readTextFile(file));
    }

    static std::optional<int64_t> padId(const Tokenizer& tokenizer) {
        return tokenizer.idOfRole("pad_token", {"[PAD]", "<pad>"});
    }

    static Tokenizer tokenizerOfFiles(const std::map<std::string, std::string>& contents) {
        return Tokenizer::fromFiles(filesInMemory(contents));
    }

    static void checkSpecialIds(const Tokenizer& tokenizer, const std::string& name) {
        Json ids;
        for (const auto id : {tokenizer.maskId(), padId(tokenizer),
                              tokenizer.idOfRole("eos_token", {"</s>", "<|endoftext|>"})})
            ids.push_back(id ? Json(*id) : Json());
        COMPARE_JSON(ids, readJsonFile(fixture("tokenizers/mask_pad_eos.json")).at(name));
    }

private Q_SLOTS:
    void matchesTheTokenizersLibrary_data() {
        QTest::addColumn<QString>("name");
        for (const char* name :
             {"gpt2", "smollm2", "llama2", "llama3", "mistral", "qwen", "added_tokens", "roberta", "gpt_neox",
              "gemma", "phi3", "bert", "bert_cased", "t5", "unigram_bytes"})
            QTest::newRow(name) << name;
    }

    void matchesTheTokenizersLibrary() {
        QFETCH(const QString, name);
        const std::string stem = "tokenizers/" + name.toStdString();
        checkTokenizerCases(tokenizerIn(fixture(stem + ".json")), fixture(stem + ".digests"));
    }

    void vocabularyFilesMatchTransformers_data() {
        QTest::addColumn<QString>("name");
        for (const char* name : {"distilbert", "bert_cased", "opt", "roberta"}) QTest::newRow(name) << name;
    }

    void vocabularyFilesMatchTransformers() {
        QFETCH(const QString, name);
        const std::string folder = "tokenizers/" + name.toStdString() + "_folder";
        const Tokenizer tokenizer = Tokenizer::fromFolder(fixture(folder));
        checkTokenizerCases(tokenizer, fixture(folder + ".digests"));
        checkSpecialIds(tokenizer, name.toStdString() + "_folder");
    }

    /// Expected values come from tests/reference/make_ranked_tokenizers.py.
    void kimisAndMistralsOwnFilesMatchTiktoken() {
        for (const std::string folder : {"tokenizers/tiktoken_folder", "tokenizers/tekken_folder"})
            checkTokenizerCases(Tokenizer::fromFolder(fixture(folder)), fixture(folder + ".digests"));
    }

    void suchFilesAreRefusedIfTheyDoNotSayEnough() {
        const std::string config = R"({"tokenizer_class": "TikTokenTokenizer"})";
        const auto tiktoken = [&](const std::string& text) {
            return tokenizerOfFiles({{"tiktoken.model", text}, {"tokenizer_config.json", config}});
        };
        VERIFY_THROWS(InputError, "'tokenizer_class' must be",
                      tokenizerOfFiles({{"tiktoken.model", "AA== 0"}}));
        VERIFY_THROWS(InputError, "no token for the byte 1.", tiktoken("AA== 0"));
        VERIFY_THROWS(InputError, "the line 'A?== 0'", tiktoken("A?== 0"));
        Json tekken = readJsonFile(fixture("tokenizers/tekken_folder/tekken.json"));
        tekken.erase("special_tokens");
        VERIFY_THROWS(InputError, "'special_tokens' is missing",
                      tokenizerOfFiles({{"tekken.json", dumpJson(tekken)}}));
    }

    /// Expected values come from tests/reference/make_tokenizer_settings.py.
    void settingsBesideTokenizerJsonCountAsInTransformers_data() {
        QTest::addColumn<std::string>("description");
        for (const Json& row : readJsonFile(fixture("tokenizers/settings.json")))
            QTest::newRow(row["name"].get<std::string>().c_str()) << dumpJson(row);
    }

    void settingsBesideTokenizerJsonCountAsInTransformers() {
        QFETCH(const std::string, description);
        const Json row = parseJson(description, "");
        std::map<std::string, std::string> files = row["files"];
        files["tokenizer.json"] =
            readTextFile(fixture("tokenizers/" + row["vocabulary"].get<std::string>() + ".json"));
        const Tokenizer tokenizer = tokenizerOfFiles(files);
        const std::vector<int64_t> ids = tokenizer.encode(row["text"].get<std::string>());
        COMPARE_JSON(Json(ids), row["ids"]);
        QCOMPARE(tokenizer.decode(ids), row["decoded"].get<std::string>());
        TextStream stream(tokenizer, {});
        std::string streamed;
        for (const int64_t id : ids) streamed += stream.push(id);
        QCOMPARE(streamed + stream.finish(), row["decoded"].get<std::string>());
    }

    void mistralsUnmendedPatternIsRefused() {
        VERIFY_THROWS(InputError, "'fix_mistral_regex'",
                      tokenizerOfFiles({{"tokenizer.json", R"({"model": {"vocab": {"a": 131071}}})"},
                                        {"tokenizer_config.json", R"({"fix_mistral_regex": true})"},
                                        {"config.json", R"({"model_type": "mistral"})"}}));
    }

    void aTextIsFarTooLongOnlyIfItsTokensAre() {
        for (const char* name : {"gpt2", "llama2", "bert", "t5"}) {
            const Tokenizer tokenizer = tokenizerIn(fixture(concat("tokenizers/", name, ".json")));
            for (const char* word : {"the café 🙂 ", "a", " "}) {
                const std::string text =
                    join(std::vector<std::string>(40'000 / std::string_view(word).size(), word), "");
                QVERIFY2(!tokenizer.isFarLongerThan(text, std::ssize(tokenizer.encode(text))), name);
            }
            // Reading as far as the last byte would throw.
            QVERIFY2(
                tokenizer.isFarLongerThan(join(std::vector<std::string>(50'000, "the"), " ") + "\xFF", 512),
                name);
        }
    }

    void realTokenizersMatchTheLibrary_data() {
        QTest::addColumn<QString>("id");
        QTest::addColumn<QString>("name");
        QTest::addColumn<QString>("hidden");
        const auto row = [](const char* id, const char* name, const char* hidden = "") {
            QTest::addRow("%s%s%s", name, *hidden != 0 ? " without " : "", hidden) << id << name << hidden;
        };
        row("openai-community/gpt2", "gpt2");
        row("HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2");
        row("google-bert/bert-base-uncased", "bert");
        row("FacebookAI/roberta-base", "roberta");
        row("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "distilbert");
        row("google/flan-t5-small", "flan_t5");
        row("openai/whisper-tiny", "whisper");
        row("openai-community/gpt2", "gpt2", "tokenizer.json");
        row("google-bert/bert-base-uncased", "bert", "tokenizer.json");
    }

    void realTokenizersMatchTheLibrary() {
        QFETCH(const QString, id);
        QFETCH(const QString, name);
        QFETCH(const QString, hidden);
        std::optional<Tokenizer> tokenizer;
        const std::string obstacle =
            readFromHub(id.toStdString(), hidden.toStdString(),
                        [&](const TokenizerFiles& files) { tokenizer = Tokenizer::fromFiles(files); });
        if (!tokenizer) QSKIP(obstacle.c_str());
        checkTokenizerCases(*tokenizer, fixture("hub/" + name.toStdString() + ".digests"));
        checkSpecialIds(*tokenizer, name.toStdString());
    }

    void specialTokensCanBeLeftToTheText() {
        const Tokenizer bert = tokenizerIn(fixture("tokenizers/bert.json"));
        QCOMPARE(bert.encode("[CLS] hello [SEP]", AddSpecialTokens::No), bert.encode("hello"));
    }

    void findsATokenByItsText() {
        const Tokenizer tokenizer = tokenizerOf(
            R"({"model": {"vocab": {"a": 0, "<pad>": 1}}, "added_tokens": [{"content": "<|en|>", "id": 7}]})");
        QCOMPARE(tokenizer.idOf("a"), 0);
        QCOMPARE(tokenizer.idOf("<|en|>"), 7);
        QVERIFY(!tokenizer.idOf("b"));
        QVERIFY(!padId(tokenizer));
    }

    void aStreamHoldsBackHalfACharacter() {
        const Tokenizer tokenizer = tokenizerIn(fixture("tokenizers/gemma.json"));
        const std::vector<int64_t> bytes = tokenizer.encode("é", AddSpecialTokens::No);
        TextStream stream(tokenizer, {});
        QCOMPARE(stream.push(bytes.at(0)), "");
        QCOMPARE(stream.push(bytes.at(1)), "é");
        QCOMPARE(stream.push(bytes.at(0)), "");
        QCOMPARE(stream.finish(), std::string(replacementCharacter));
        QCOMPARE(stream.finish(), "");
    }

    void mergesApplyByRankAndMayBeWrittenAsText() {
        const Tokenizer tokenizer = tokenizerOf(
            R"({"model": {"vocab": {"a": 0, "b": 1, "c": 2, "ab": 3, "bc": 4, "?": 5}, "merges": ["b c", "a b"],
                          "unk_token": "?", "fuse_unk": true}})");
        QCOMPARE(tokenizer.encode("abcxyab"), (std::vector<int64_t>{0, 4, 5, 3}));
    }

    void aWholeWordCanSkipTheMerges() {
        QCOMPARE(
            tokenizerOf(R"({"model": {"vocab": {"a": 0, "aa": 1}, "ignore_merges": true}})").encode("aa"),
            std::vector<int64_t>{1});
    }

    void refusesWhatItCannotDoFaithfully() {
        VERIFY_THROWS(InputError, R"('model.type' is "WordLevel")",
                      tokenizerOf(R"({"model": {"type": "WordLevel"}})"));
        VERIFY_THROWS(InputError, "'normalizer.type'",
                      tokenizerOf(R"({"model": {"vocab": {}}, "normalizer": {"type": "Nmt"}})"));
        VERIFY_THROWS(InputError, "tokens from the vocabulary",
                      tokenizerOf(R"({"model": {"vocab": {}, "merges": ["a b"]}})"));
        VERIFY_THROWS(InputError, "not valid UTF-8",
                      tokenizerOf(R"({"model": {"vocab": {}}})").encode("\xFF"));
        VERIFY_THROWS(InputError, "--input-ids", tokenizerOfFiles({}));
    }

    void namesWhatIsDamaged() {
        const auto normalizing = [](const std::string& section) {
            return tokenizerOf(R"({"model": {"vocab": {}}, "normalizer": )" + section + "}");
        };
        VERIFY_THROWS(InputError, "must be base64",
                      normalizing(R"({"type": "Precompiled", "precompiled_charsmap": "*"})"));
        VERIFY_THROWS(InputError, "is cut short",
                      normalizing(R"({"type": "Precompiled", "precompiled_charsmap": "CAAAAA=="})"));
        const std::string doubling = R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"})";
        const auto sequence = [&](size_t steps) {
            return R"({"type": "Sequence", "normalizers": [)" + join(std::vector(steps, doubling), ",") +
                   "]}";
        };
        VERIFY_THROWS(InputError, "64 times as long", normalizing(sequence(32)).encode("a"));
        VERIFY_THROWS(InputError, "at most 32 steps", normalizing(sequence(33)));
        VERIFY_THROWS(InputError, "'model.unk_id'",
                      tokenizerOf(R"({"model": {"vocab": [["a", 0]], "unk_id": 1}})"));
        VERIFY_THROWS(InputError, "no token for 'b'",
                      tokenizerOf(R"({"model": {"vocab": [["a", 0]]}})").encode("ab"));
    }

    void namesWhatAFolderLacks() {
        VERIFY_THROWS(InputError, "tokenizer.json is missing", tokenizerOfFiles({}));
        VERIFY_THROWS(InputError, "merges.txt is missing", tokenizerOfFiles({{"vocab.json", "{}"}}));
        VERIFY_THROWS(InputError, "vocab.txt: 'model.unk_token'", tokenizerOfFiles({{"vocab.txt", "a"}}));
        VERIFY_THROWS(InputError, "vocab.txt is not valid UTF-8", tokenizerOfFiles({{"vocab.txt", "a\xC3"}}));
        VERIFY_THROWS(
            InputError, "cannot build from vocab.json",
            tokenizerOfFiles({{"vocab.json", "{}"}, {"config.json", R"({"model_type": "qwen2"})"}}));
    }
};

LAYERLANE_SUITE(TokenizerTest)

}  // namespace layerlane::test

#include "tokenizer_test.moc"
