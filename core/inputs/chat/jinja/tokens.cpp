#include "core/inputs/chat/jinja/tokens.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/inputs/chat/jinja/limits.h"
#include "core/inputs/chat/jinja/python_text.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {
namespace {

constexpr std::string_view digitCharacters = "0123456789";
constexpr std::string_view nameCharacters = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

class Scanner {
public:
    Scanner(std::string_view source, int& line) : rest_(source), line_(line) {}

    std::vector<Token> scan() {
        for (scanText(); !rest_.empty(); scanText()) rest_.starts_with("{#") ? skipComment() : scanTag();
        add(Token::Kind::End, "");
        return std::move(tokens_);
    }

private:
    void add(Token::Kind kind, std::string_view text) { tokens_.push_back({kind, std::string(text), line_}); }

    std::string_view advance(size_t length) {
        const std::string_view taken = rest_.substr(0, length);
        rest_.remove_prefix(taken.size());
        line_ += static_cast<int>(std::ranges::count(taken, '\n'));
        if (!taken.empty()) startsLine_ = taken.ends_with('\n');
        return taken;
    }

    void skipSpace() { advance(rest_.size() - stripped(rest_, Ends::Left).size()); }

    /// The "-" or "+" at `at`, or a space.
    char signAt(size_t at) const {
        return at < rest_.size() && (rest_[at] == '-' || rest_[at] == '+') ? rest_[at] : ' ';
    }

    void scanText() {
        size_t end = rest_.find('{');
        while (end != std::string_view::npos && rest_.substr(end + 1, 1).find_first_of("{%#") != 0)
            end = rest_.find('{', end + 1);
        const bool startedLine = startsLine_;
        std::string_view text = advance(end);
        if (signAt(2) == '-') {
            text = stripped(text, Ends::Right);
        } else if (!rest_.empty() && signAt(2) != '+' && !rest_.starts_with("{{")) {
            const size_t lineStart = text.rfind('\n') + 1;
            if ((lineStart > 0 || startedLine) && stripped(text.substr(lineStart), Ends::Left).empty())
                text = text.substr(0, lineStart);
        }
        if (!text.empty()) add(Token::Kind::Text, text);
    }

    void skipOpening() { advance(signAt(2) == ' ' ? 2 : 3); }

    void skipClosing(std::string_view closing) {
        const char sign = signAt(0);
        advance(sign == ' ' ? 2 : 3);
        if (sign == '-') skipSpace();
        if (sign == ' ' && closing != "}}" && rest_.starts_with('\n')) advance(1);
    }

    void skipComment() {
        skipOpening();
        const size_t end = rest_.find("#}");
        if (end == std::string_view::npos) throw Fault("has a comment that never ends");
        advance(end > 0 && signAt(end - 1) != ' ' ? end - 1 : end);
        skipClosing("#}");
    }

    void scanTag() {
        const std::string_view closing = rest_.starts_with("{{") ? "}}" : "%}";
        add(Token::Kind::Word, rest_.substr(0, 2));
        skipOpening();
        // In {{ {'a': {'b': 1}} }}, the first two braces do not close the tag.
        openBraces_ = 0;
        for (skipSpace(); openBraces_ > 0 || !rest_.substr(signAt(0) == ' ' ? 0 : 1).starts_with(closing);
             skipSpace()) {
            if (rest_.empty()) throw Fault(concat("ends where it needs ", inQuotes(closing)));
            scanToken();
        }
        add(Token::Kind::Word, closing);
        skipClosing(closing);
    }

    void scanToken() {
        const char first = rest_.front();
        if (first == '\'' || first == '"') {
            scanString();
        } else if (digitCharacters.find(first) != std::string_view::npos) {
            scanNumber();
        } else if (nameCharacters.find(first) != std::string_view::npos) {
            add(Token::Kind::Word, advance(rest_.find_first_not_of(nameCharacters)));
        } else {
            const auto pairs = {"==", "!=", "<=", ">=", "//", "**"};
            const bool isPair = std::ranges::count(pairs, rest_.substr(0, 2)) > 0;
            add(Token::Kind::Word, advance(isPair ? 2 : firstCharacter(rest_).size()));
            if (first == '{') ++openBraces_;
            if (first == '}') --openBraces_;
        }
    }

    void scanNumber() {
        size_t end = rest_.find_first_not_of(nameCharacters);
        const auto goOnAfter = [&](std::string_view signs) {
            if (end != std::string_view::npos && signs.find(rest_[end]) != std::string_view::npos &&
                rest_.substr(end + 1, 1).find_first_of(digitCharacters) == 0)
                end = rest_.find_first_not_of(nameCharacters, end + 1);
        };
        const bool isKey = tokens_.back().text == ".";
        if (!isKey) goOnAfter(".");
        if (const std::string_view start = rest_.substr(0, end); start.ends_with('e') || start.ends_with('E'))
            goOnAfter("+-");
        add(Token::Kind::Number, advance(end));
    }

    void scanString() {
        size_t end = 1;
        while (end < rest_.size() && rest_[end] != rest_.front()) end += rest_[end] == '\\' ? 2 : 1;
        if (end >= rest_.size()) throw Fault("has a string that never ends");
        add(Token::Kind::String, unescaped(rest_.substr(1, end - 1)));
        advance(end + 1);
    }

    std::string_view rest_;
    int& line_;
    bool startsLine_ = true;
    int openBraces_ = 0;
    std::vector<Token> tokens_;
};

}  // namespace

bool Token::isName() const {
    return kind == Kind::Word && nameCharacters.find(text.front()) != std::string_view::npos;
}

Tokens::Tokens(std::string_view source, int& line) : line_(line) {
    std::string text = replaced(replaced(source, "\r\n", "\n", -1), "\r", "\n", -1);
    if (text.ends_with('\n')) text.pop_back();
    tokens_ = Scanner(text, line).scan();
}

const Token& Tokens::peek(size_t ahead) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

bool Tokens::isNext(std::string_view word, size_t ahead) const {
    return peek(ahead).kind == Token::Kind::Word && peek(ahead).text == word;
}

const Token& Tokens::take() {
    const Token& token = peek();
    line_ = token.line;
    ++next_;
    return token;
}

bool Tokens::takeIf(std::string_view word) {
    const bool matches = isNext(word);
    if (matches) take();
    return matches;
}

void Tokens::require(std::string_view word) {
    if (!takeIf(word)) expect(inQuotes(word));
}

std::string Tokens::takeName() {
    if (!peek().isName()) expect("a name");
    return take().text;
}

void Tokens::expect(const std::string& wanted) const {
    line_ = peek().line;
    throw Fault(concat(peek().kind == Token::Kind::End ? "ends" : "has " + inQuotes(peek().text),
                       " where it needs ", wanted));
}

}  // namespace layerlane::jinja
