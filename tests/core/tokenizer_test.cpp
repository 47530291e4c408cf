#include "tests/support/tokenizer_cases.h"

namespace layerlane::test {

class TokenizerTest : public QObject {
    Q_OBJECT

    static Tokenizer tokenizerOf(const std::string& text) {
        const Json json = parseJson(text, "");
        return Tokenizer(JsonView(json, "tokenizer.json"));
    }

private Q_SLOTS:
    void matchesTheTokenizersLibrary_data() {
        QTest::addColumn<QString>("name");
        for (const char* name : {"gpt2", "smollm2", "llama2", "llama3", "mistral", "qwen", "added_tokens"})
            QTest::newRow(name) << name;
    }

    void matchesTheTokenizersLibrary() {
        QFETCH(const QString, name);
        const std::string stem = "tokenizers/" + name.toStdString();
        checkTokenizerCases(Tokenizer::fromFile(fixture(stem + ".json")), fixture(stem + ".cases.json"));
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
        VERIFY_THROWS(InputError, R"('model.type' is "Unigram")",
                      tokenizerOf(R"({"model": {"type": "Unigram"}})"));
        VERIFY_THROWS(InputError, "'normalizer.type'",
                      tokenizerOf(R"({"model": {"vocab": {}}, "normalizer": {"type": "Precompiled"}})"));
        VERIFY_THROWS(InputError, "tokens from the vocabulary",
                      tokenizerOf(R"({"model": {"vocab": {}, "merges": ["a b"]}})"));
        VERIFY_THROWS(InputError, "not valid UTF-8",
                      tokenizerOf(R"({"model": {"vocab": {}}})").encode("\xFF"));
        VERIFY_THROWS(InputError, "--input-ids", Tokenizer::fromFile(fixture("absent.json")));
    }
};

LAYERLANE_SUITE(TokenizerTest)

}  // namespace layerlane::test

#include "tokenizer_test.moc"
