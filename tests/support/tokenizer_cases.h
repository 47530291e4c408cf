#pragma once

#include "core/base/strings.h"
#include "core/text/tokenizer.h"
#include "core/text/unicode.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// Compares with what the tokenizers library gave (tests/reference/make_text.py).
inline void checkTokenizerCases(const Tokenizer& tokenizer, const std::filesystem::path& casesFile) {
    const Json cases = readJsonFile(casesFile);
    QVERIFY(cases.size() > 100);
    for (const JsonView& row : JsonView(cases, "cases").elements()) {
        const std::vector<int64_t> ids = row["ids"].integers();
        const std::string text = row["text"].text();
        QCOMPARE(concat(text, joinIntegers(tokenizer.encode(text), " ")),
                 concat(text, joinIntegers(ids, " ")));
        QCOMPARE(tokenizer.decode(ids), row["decoded"].text());
        QCOMPARE(tokenizer.decode(row["shuffled"].integers()), row["shuffled_decoded"].text());

        TextStream stream(tokenizer, {});
        std::string streamed;
        for (const int64_t id : ids) streamed += stream.push(id);
        if (text.find(replacementCharacter) == std::string::npos) QCOMPARE(streamed, row["decoded"].text());
    }
}

}  // namespace layerlane::test
