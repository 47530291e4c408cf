#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace layerlane::jinja {

struct Token {
    /// A Word is a name or a symbol, such as "if", "//" or "{%". Text lies outside the tags.
    enum class Kind : uint8_t { Text, Word, Number, String, End };

    Kind kind;
    std::string text;
    int line;

    bool isName() const;
};

/// A template's tokens, with white space trimmed as under Jinja's trim_blocks and lstrip_blocks.
class Tokens {
public:
    /// Keeps `line` at the line that is being read, for messages.
    Tokens(std::string_view source, int& line);

    const Token& peek(size_t ahead = 0) const;
    bool isNext(std::string_view word, size_t ahead = 0) const;
    const Token& take();
    /// Takes the next token if it is `word`.
    bool takeIf(std::string_view word);
    void require(std::string_view word);
    std::string takeName();

    /// Throws Fault, saying that `wanted` should have come next.
    [[noreturn]] void expect(const std::string& wanted) const;

    /// Of tags and brackets, which the parsers count.
    int nesting = 0;

private:
    std::vector<Token> tokens_;
    size_t next_ = 0;
    int& line_;
};

}  // namespace layerlane::jinja
