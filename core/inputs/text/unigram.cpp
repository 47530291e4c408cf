#include "core/inputs/text/unigram.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {

namespace {

/// The library's JSON reader divides the digits by a power of ten, which rounds twice. That last bit decides
/// between splits that score alike, as a run of dashes has.
double asTheLibraryReads(double score) {
    std::array<char, 24> text{};
    const auto [end, error] =
        std::to_chars(text.data(), text.data() + text.size(), std::abs(score), std::chars_format::fixed);
    std::string digits(text.data(), end);
    const size_t point = digits.find('.');
    if (error != std::errc() || point == std::string::npos) return score;
    const std::optional<int64_t> whole = parseInteger(digits.erase(point, 1));
    return whole ? std::copysign(static_cast<double>(*whole) / std::pow(10.0, digits.size() - point), score)
                 : score;
}

}  // namespace

Unigram::Unigram(const JsonView& section) : byteFallback_(section["byte_fallback"].flagOr(false)) {
    for (const JsonView& entry : section["vocab"].elements()) {
        const std::vector<JsonView> pair = entry.elements();
        if (pair.size() != 2) entry.expect("a token and its score");
        pieces_.push_back({pair[0].text(), asTheLibraryReads(pair[1].number()), std::ssize(pieces_)});
        addToken(pieces_.back().text, pieces_.back().id);
    }
    if (pieces_.empty()) section["vocab"].expect("a list of tokens and their scores");
    if (section["unk_id"]) unknown_ = section["unk_id"].integer(0, std::ssize(pieces_) - 1);
    constexpr double unknownPenalty = 10;
    unknownScore_ = std::ranges::min_element(pieces_, {}, &Piece::score)->score - unknownPenalty;
    std::ranges::sort(pieces_, {}, [](const Piece& piece) { return std::tie(piece.text, piece.id); });
}

std::unordered_map<int64_t, std::string> Unigram::tokensById() const {
    std::unordered_map<int64_t, std::string> tokens;
    for (const Piece& piece : pieces_) tokens[piece.id] = piece.text;
    return tokens;
}

std::vector<const Unigram::Piece*> Unigram::piecesStarting(std::string_view text) const {
    std::vector<const Piece*> found;
    std::span<const Piece> candidates = pieces_;
    for (size_t at = 0; at < text.size() && !candidates.empty(); ++at) {
        const auto byteAt = [at](std::string_view bytes) {
            return at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : -1;
        };
        candidates = std::ranges::equal_range(candidates, byteAt(text), {},
                                              [&](const Piece& piece) { return byteAt(piece.text); });
        // Of a token that is listed twice, the later counts.
        const auto longer = std::ranges::partition_point(
            candidates, [at](const Piece& piece) { return piece.text.size() == at + 1; });
        if (longer != candidates.begin()) found.push_back(&*std::prev(longer));
    }
    return found;
}

std::vector<Unigram::Step> Unigram::bestSteps(std::string_view word) const {
    std::vector<Step> steps(word.size() + 1);
    size_t start = 0;
    const auto offer = [&](size_t length, double score, bool unknown) {
        Step& end = steps[start + length];
        score += steps[start].score;
        if (end.length == 0 || score > end.score) end = {score, length, unknown};
    };
    for (const std::string_view character : charactersOf(word)) {
        const std::vector<const Piece*> pieces = piecesStarting(word.substr(start));
        for (const Piece* piece : pieces) offer(piece->text.size(), piece->score, piece->id == unknown_);
        if (pieces.empty() || pieces.front()->text != character) offer(character.size(), unknownScore_, true);
        start += character.size();
    }
    return steps;
}

void Unigram::appendToken(const std::string& text, std::vector<int64_t>& ids) const {
    if (const auto id = find(text)) {
        ids.push_back(*id);
    } else if (!byteFallback_ || !appendFallbackBytes(text, ids)) {
        if (!unknown_) {
            throw InputError(concat("The tokenizer has no token for ", inQuotes(text),
                                    ", and no 'unk_id' to stand for it. Take it out of the prompt."));
        }
        ids.push_back(*unknown_);
    }
}

void Unigram::appendIds(const std::string& word, std::vector<int64_t>& ids) const {
    const std::vector<Step> steps = bestSteps(word);
    std::vector<std::string> tokens;
    for (size_t end = word.size(); end > 0;) {
        size_t start = end - steps[end].length;
        while (steps[end].unknown && steps[start].unknown) start -= steps[start].length;
        tokens.push_back(word.substr(start, end - start));
        end = start;
    }
    std::ranges::reverse(tokens);
    for (const std::string& token : tokens) appendToken(token, ids);
}

}  // namespace layerlane
