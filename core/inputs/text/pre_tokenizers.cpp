#include <map>
#include <optional>

#include "core/base/pattern.h"
#include "core/inputs/text/stages.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

using Pieces = std::vector<TextPiece>;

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

PreTokenizer metaspacePreTokenizer(const JsonView& section) {
    const std::string mark = insertedText(section["replacement"]);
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

/// ASCII's symbols count as punctuation too.
Pattern punctuationPattern() {
    return Pattern(R"([\p{P}$+<=>^`|~])");
}

PreTokenizer whitespaceSplitter() {
    return splitter(Pattern(R"(\s+)"), Delimiters::Removed);
}

PreTokenizer bertPreTokenizer() {
    return [words = whitespaceSplitter(),
            marks = splitter(punctuationPattern(), Delimiters::Isolated)](Pieces& pieces) {
        words(pieces);
        marks(pieces);
    };
}

}  // namespace

PreTokenizer makePreTokenizer(const JsonView& section) {
    const std::string type = section ? section["type"].text() : "Sequence";
    if (type == "Sequence") return stageSequence(section, "pretokenizers", &makePreTokenizer);
    if (type == "ByteLevel") return byteLevelPreTokenizer(section);
    if (type == "Metaspace") return metaspacePreTokenizer(section);
    if (type == "BertPreTokenizer") return bertPreTokenizer();
    if (type == "WhitespaceSplit") return whitespaceSplitter();
    if (type == "Punctuation") {
        return splitter(punctuationPattern(),
                        section["behavior"] ? readDelimiters(section["behavior"]) : Delimiters::Isolated);
    }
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

}  // namespace layerlane
