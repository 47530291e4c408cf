#pragma once

#include <algorithm>

#include "core/base/strings.h"
#include "core/checkpoint/hub/http.h"
#include "core/checkpoint/hub/hub.h"
#include "core/inputs/text/tokenizer.h"
#include "core/inputs/text/unicode.h"
#include "tests/support/memory_files.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// The low 16 bits of the CRC-32, in hexadecimal.
inline std::string shortDigest(std::string_view bytes) {
    uint32_t crc = ~0U;
    for (const char byte : bytes) {
        crc ^= static_cast<unsigned char>(byte);
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320U);
    }
    return QString::asprintf("%04x", ~crc & 0xFFFF).toStdString();
}

/// Compares with what the tokenizers library gave (tests/reference/make_text.py).
inline void checkTokenizerCases(const Tokenizer& tokenizer, const std::filesystem::path& digestsFile) {
    const Json texts = readJsonFile(fixture("tokenizers/texts.json"));
    const std::vector<std::string> digests = split(trimmed(readTextFile(digestsFile)), '\n');
    QCOMPARE(texts.size(), 1000U);
    QCOMPARE(digests.size(), texts.size());
    for (size_t i = 0; i < texts.size(); ++i) {
        const std::vector<int64_t> ids = tokenizer.encode(texts[i].get<std::string>());
        const std::string decoded = tokenizer.decode(ids);
        const std::string backwards = tokenizer.decode(std::vector(ids.rbegin(), ids.rend()));
        const std::string outcome = concat("Text ", i, ", ", dumpJson(texts[i]), ", gives ",
                                           joinIntegers(ids, " "), " and then ", dumpJson(decoded));
        QVERIFY2(digests[i].substr(0, 4) == shortDigest(joinIntegers(ids, " ")), outcome.c_str());
        QVERIFY2(digests[i].substr(4) == shortDigest(concat(decoded, "|", backwards, "|",
                                                            tokenizer.decode(ids, SpecialTokens::Keep))),
                 outcome.c_str());

        TextStream stream(tokenizer, {});
        std::string streamed;
        for (const int64_t id : ids) {
            const std::string part = stream.push(id);
            QVERIFY2(isValidUtf8(part), outcome.c_str());
            streamed += part;
            QVERIFY2(decoded.starts_with(streamed), outcome.c_str());
        }
        QCOMPARE(streamed + stream.finish(), decoded);
    }
}

inline TokenizerFiles filesInMemory(const std::map<std::string, std::string>& contents) {
    const auto files = std::make_shared<MemoryFiles>();
    files->contents = contents;
    return {files->folder(), [files](const std::string& name) { return files->open(name); }};
}

/// Gives `read` a model's files but for `hidden`, each downloaded when it is asked for. Returns the reason if
/// the Hub cannot be reached or will not give them.
inline std::string readFromHub(const std::string& id, const std::string& hidden,
                               const std::function<void(const TokenizerFiles&)>& read) {
    HubRepository hub({id}, HubSettings::fromEnvironment(), {});
    try {
        if (!hub.fetch("tokenizer_config.json"))
            return concat(id, " is neither cached nor to be had from the Hub.");
        read({hub.folder(), [&](const std::string& name) {
                  return name != hidden && hub.fetch(name) ? hub.open(name) : nullptr;
              }});
    } catch (const NetworkError& error) {
        return error.what();
    } catch (const InputError& error) {
        const std::string reason = error.what();
        const bool uncached = hub.isOffline() && reason.find(" is missing") != std::string::npos;
        if (!uncached && reason.find("(HTTP ") == std::string::npos) throw;
        return error.what();
    }
    return "";
}

}  // namespace layerlane::test
