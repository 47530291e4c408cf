#include "core/inputs/text/word_piece.h"

#include "core/inputs/text/unicode.h"

namespace layerlane {

WordPiece::WordPiece(const JsonView& section)
    : continuation_(section["continuing_subword_prefix"].textOr("##")),
      mostCharacters_(section["max_input_chars_per_word"].integerOr(100)) {
    readVocabulary(section["vocab"]);
    const auto unknown = find(section["unk_token"].textOr("[UNK]"));
    if (!unknown) section["unk_token"].expect("a token from the vocabulary");
    unknown_ = *unknown;
}

bool WordPiece::appendPieces(std::string_view word, std::vector<int64_t>& ids) const {
    for (size_t done = 0; done < word.size();) {
        const std::string prefix = done == 0 ? "" : continuation_;
        // A candidate that ends inside a character matches no token, so bytes can be dropped one by one.
        std::string candidate = prefix + std::string(word.substr(done, longestToken()));
        std::optional<int64_t> id;
        for (; candidate.size() > prefix.size(); candidate.pop_back()) {
            id = find(candidate);
            if (id) break;
        }
        if (!id) return false;
        ids.push_back(*id);
        done += candidate.size() - prefix.size();
    }
    return true;
}

void WordPiece::appendIds(const std::string& word, std::vector<int64_t>& ids) const {
    const size_t before = ids.size();
    if (charactersOf(word).size() <= mostCharacters_ && appendPieces(word, ids)) return;
    ids.resize(before);
    ids.push_back(unknown_);
}

}  // namespace layerlane
