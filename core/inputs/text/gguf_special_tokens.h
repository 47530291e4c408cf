#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/base/gguf_vocabulary.h"

namespace layerlane {

/// The values of tokenizer.ggml.token_type.
enum class GgufTokenType : uint8_t { Undefined, Normal, Unknown, Control, UserDefined, Unused, Byte };

/// The tokens of a GGUF that have a meaning of their own. Files seldom mark them all, so, as in llama.cpp,
/// some are known by their spelling.
struct GgufSpecialTokens {
    struct Token {
        int64_t id = 0;
        std::string text;
    };

    /// By transformers' names, such as "bos_token".
    std::map<std::string, Token> byRole;
    /// Those that end generation.
    std::set<int64_t> stops;
    /// The types that take the place of the file's, by id.
    std::map<int64_t, GgufTokenType> correctedTypes;

    explicit GgufSpecialTokens(const GgufVocabulary& vocabulary);

    std::optional<int64_t> idOfRole(const std::string& role) const;
    std::map<std::string, std::string> textsByRole() const;
};

}  // namespace layerlane
