#include "core/text/stages.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>

#include "core/base/strings.h"
#include "core/text/pattern.h"
#include "core/text/unicode.h"

namespace layerlane {
namespace {

using Pieces = std::vector<TextPiece>;
using Tokens = std::vector<std::string>;

/// What becomes of the delimiters in a split.
enum class Delimiters : uint8_t { Removed, Isolated, MergedWithPrevious, MergedWithNext, Contiguous };

Delimiters readDelimiters(const JsonView& setting) {
    static const std::map<std::string, Delimiters> byName = {
        {"Removed", Delimiters::Removed},
        {"Isolated", Delimiters::Isolated},
        {"MergedWithPrevious", Delimiters::MergedWithPrevious},
        {"MergedWithNext", Delimiters::MergedWithNext},
        {"Contiguous", Delimiters::Contiguous},
    };
    const auto found = byName.find(setting.text());
    if (found == byName.end()) refuseTokenizerPart(setting);
    return found->second;
}

void appendSplit(const TextPiece& piece, const Pattern& pattern, Delimiters delimiters, bool invert,
                 Pieces& out) {
    size_t done = 0;
    std::optional<bool> previousWasDelimiter;
    const auto take = [&](size_t end, bool isDelimiter) {
        if (end == done) return;
        const bool joins =
            (delimiters == Delimiters::MergedWithPrevious && isDelimiter && previousWasDelimiter == false) ||
            (delimiters == Delimiters::MergedWithNext && !isDelimiter && previousWasDelimiter == true) ||
            (delimiters == Delimiters::Contiguous && previousWasDelimiter == isDelimiter);
        if (joins) {
            out.back().text.append(piece.text, done, end - done);
        } else if (!isDelimiter || delimiters != Delimiters::Removed) {
            out.push_back({piece.text.substr(done, end - done), piece.first && done == 0});
        }
        previousWasDelimiter = isDelimiter;
        done = end;
    };
    for (const Pattern::Match& match : pattern.findAll(piece.text)) {
        take(match.begin, invert);
        take(match.end, !invert);
    }
    take(piece.text.size(), invert);
}

PreTokenizer splitter(const Pattern& pattern, Delimiters delimiters, bool invert = false) {
    return [=](Pieces& pieces) {
        Pieces out;
        for (const TextPiece& piece : pieces) appendSplit(piece, pattern, delimiters, invert, out);
        pieces = std::move(out);
    };
}

PreTokenizer byteLevelPreTokenizer(const JsonView& section) {
    // GPT-2's word pattern is implied by the file, not written in it.
    const PreTokenizer words =
        splitter(Pattern(R"('(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"),
                 Delimiters::Isolated);
    return [words, addSpace = section["add_prefix_space"].flagOr(true),
            splitWords = section["use_regex"].flagOr(true)](Pieces& pieces) {
        for (TextPiece& piece : pieces) {
            if (addSpace && !piece.text.starts_with(' ')) piece.text.insert(0, " ");
        }
        if (splitWords) words(pieces);
        for (TextPiece& piece : pieces) piece.text = spellBytes(piece.text);
    };
}

std::string prependScheme(const JsonView& section) {
    return section["prepend_scheme"].textOr(section["add_prefix_space"].flagOr(true) ? "always" : "never");
}

PreTokenizer metaspacePreTokenizer(const JsonView& section) {
    const std::string mark = section["replacement"].text();
    return [mark, space = Pattern::literal(" "), scheme = prependScheme(section),
            words = splitter(Pattern::literal(mark), Delimiters::MergedWithNext),
            splitWords = section["split"].flagOr(true)](Pieces& pieces) {
        for (TextPiece& piece : pieces) {
            piece.text = space.replaceAll(piece.text, mark);
            const bool prepend = scheme == "always" || (scheme == "first" && piece.first);
            if (prepend && !piece.text.starts_with(mark)) piece.text.insert(0, mark);
        }
        if (splitWords) words(pieces);
    };
}

PostProcessor templateProcessor(const JsonView& section) {
    std::vector<int64_t> before;
    std::vector<int64_t> after;
    std::vector<int64_t>* side = &before;
    for (const JsonView& item : section["single"].elements()) {
        if (const JsonView special = item["SpecialToken"]) {
            const auto ids = section["special_tokens"][special["id"].text()]["ids"].integers();
            side->insert(side->end(), ids.begin(), ids.end());
        } else {
            side = &after;
        }
    }
    return [before, after](std::vector<int64_t>& ids) {
        ids.insert(ids.begin(), before.begin(), before.end());
        ids.insert(ids.end(), after.begin(), after.end());
    };
}

/// The byte that a token such as "<0x0A>" stands for.
std::optional<char> fallbackByte(const std::string& token) {
    if (token.size() != 6 || !token.starts_with("<0x") || token.back() != '>') return std::nullopt;
    unsigned value = 0;
    if (std::from_chars(&token[3], &token[5], value, 16).ptr != &token[5]) return std::nullopt;
    return static_cast<char>(value);
}

void joinFallbackBytes(Tokens& tokens) {
    Tokens out;
    std::string bytes;
    const auto flush = [&] {
        if (!isValidUtf8(bytes)) {
            out.insert(out.end(), bytes.size(), std::string(replacementCharacter));
        } else if (!bytes.empty()) {
            out.push_back(bytes);
        }
        bytes.clear();
    };
    for (std::string& token : tokens) {
        if (const auto byte = fallbackByte(token)) {
            bytes += *byte;
        } else {
            flush();
            out.push_back(std::move(token));
        }
    }
    flush();
    tokens = std::move(out);
}

TokenDecoder eachToken(const Normalizer& rewrite) {
    return [rewrite](Tokens& tokens) { std::ranges::for_each(tokens, std::cref(rewrite)); };
}

TokenDecoder stripDecoder(const JsonView& section) {
    return eachToken([content = section["content"].text(), start = section["start"].integer(0, 100),
                      stop = section["stop"].integer(0, 100)](std::string& token) {
        for (int64_t i = 0; i < start && token.starts_with(content); ++i) token.erase(0, content.size());
        for (int64_t i = 0; i < stop && token.ends_with(content); ++i)
            token.resize(token.size() - content.size());
    });
}

}  // namespace

void refuseTokenizerPart(const JsonView& setting) {
    setting.fail(concat("is ", dumpJson(setting.json()), ", which Layerlane does not implement. ",
                        "Give token ids instead of a prompt (--input-ids)."));
}

Normalizer makeNormalizer(const JsonView& section) {
    static const std::map<std::string, NormalForm> forms = {{"NFC", NormalForm::Nfc},
                                                            {"NFD", NormalForm::Nfd},
                                                            {"NFKC", NormalForm::Nfkc},
                                                            {"NFKD", NormalForm::Nfkd}};
    const std::string type = section ? section["type"].text() : "Sequence";
    if (type == "Sequence") return stageSequence(section["normalizers"], &makeNormalizer);
    if (forms.contains(type))
        return [form = forms.at(type)](std::string& text) { text = normalize(text, form); };
    if (type == "Prepend") {
        return [prefix = section["prepend"].text()](std::string& text) {
            if (!text.empty()) text.insert(0, prefix);
        };
    }
    if (type == "Replace") {
        return [pattern = Pattern::fromJson(section["pattern"]), content = section["content"].text()](
                   std::string& text) { text = pattern.replaceAll(text, content); };
    }
    refuseTokenizerPart(section["type"]);
}

PreTokenizer makePreTokenizer(const JsonView& section) {
    const std::string type = section ? section["type"].text() : "Sequence";
    if (type == "Sequence") return stageSequence(section["pretokenizers"], &makePreTokenizer);
    if (type == "ByteLevel") return byteLevelPreTokenizer(section);
    if (type == "Metaspace") return metaspacePreTokenizer(section);
    if (type == "Digits") {
        return splitter(Pattern(R"(\p{N})"), section["individual_digits"].flagOr(false)
                                                 ? Delimiters::Isolated
                                                 : Delimiters::Contiguous);
    }
    if (type == "Split") {
        return splitter(Pattern::fromJson(section["pattern"]), readDelimiters(section["behavior"]),
                        section["invert"].flagOr(false));
    }
    refuseTokenizerPart(section["type"]);
}

PostProcessor makePostProcessor(const JsonView& section) {
    const std::string type = section ? section["type"].text() : "Sequence";
    if (type == "Sequence") return stageSequence(section["processors"], &makePostProcessor);
    if (type == "ByteLevel") return [](std::vector<int64_t>&) {};  // It only adjusts offsets.
    if (type == "TemplateProcessing") return templateProcessor(section);
    refuseTokenizerPart(section["type"]);
}

TokenDecoder makeTokenDecoder(const JsonView& section) {
    if (!section) return [](Tokens& tokens) { tokens = {join(tokens, " ")}; };
    const std::string type = section["type"].text();
    if (type == "Sequence") return stageSequence(section["decoders"], &makeTokenDecoder);
    if (type == "ByteFallback") return &joinFallbackBytes;
    if (type == "Fuse") return [](Tokens& tokens) { tokens = {join(tokens, "")}; };
    if (type == "Replace") return eachToken(makeNormalizer(section));
    if (type == "Strip") return stripDecoder(section);
    if (type == "ByteLevel") {
        return [](Tokens& tokens) {
            std::string bytes;
            for (const std::string& token : tokens) bytes += unspellBytes(token);
            tokens = {repairUtf8(bytes)};
        };
    }
    if (type == "Metaspace") {
        return [mark = Pattern::literal(section["replacement"].text()),
                prepended = prependScheme(section) != "never"](Tokens& tokens) {
            for (size_t i = 0; i < tokens.size(); ++i) {
                tokens[i] = mark.replaceAll(tokens[i], i == 0 && prepended ? "" : " ");
            }
        };
    }
    refuseTokenizerPart(section["type"]);
}

}  // namespace layerlane
