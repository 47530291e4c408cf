#include "core/base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

std::string regexError(int code) {
    std::array<PCRE2_UCHAR, 256> text{};
    pcre2_get_error_message(code, text.data(), text.size());
    return reinterpret_cast<const char*>(text.data());
}

/// PCRE2's \s also takes U+180E, which Unicode no longer counts as white space.
std::string withUnicodeSpaces(std::string_view regex) {
    std::string result;
    while (!regex.empty()) {
        const std::string_view token = regex.substr(0, regex.front() == '\\' ? 2 : 1);
        if (token == "\\s" || token == "\\S") {
            result += token == "\\s" ? "\\p{White_Space}" : "\\P{White_Space}";
        } else {
            result += token;
        }
        regex.remove_prefix(token.size());
    }
    return result;
}

}  // namespace

Pattern::Pattern(std::string_view regex) {
    // The limit, in KiB, keeps a pattern that backtracks without end from filling the memory.
    const std::string source = "(*LIMIT_HEAP=65536)" + withUnicodeSpaces(regex);
    int error = 0;
    PCRE2_SIZE position = 0;
    pcre2_code* code =
        pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                      PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &position, nullptr);
    if (code == nullptr) throw InputError(regexError(error));
    code_.reset(code, &pcre2_code_free);
}

Pattern Pattern::literal(std::string_view text) {
    std::string regex;
    for (const char c : text) {
        if (std::string_view("\\^$.|?*+()[]{}").find(c) != std::string_view::npos) regex += '\\';
        regex += c;
    }
    return Pattern(regex);
}

Pattern Pattern::fromJson(const JsonView& view) {
    if (view["String"]) return literal(view["String"].text());
    const std::string regex = view["Regex"].text();
    try {
        return Pattern(regex);
    } catch (const InputError& error) {
        view.fail(concat("cannot be compiled: ", error.what(), ". Download the file again."));
    }
}

std::vector<Pattern::Match> Pattern::findAll(std::string_view text) const {
    const auto* code = static_cast<const pcre2_code*>(code_.get());
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
        pcre2_match_data_create_from_pattern(code, nullptr), &pcre2_match_data_free);
    std::vector<Match> matches;
    for (size_t from = 0; from < text.size(); from = matches.back().end) {
        const int result = pcre2_match(code, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                                       PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, data.get(), nullptr);
        if (result == PCRE2_ERROR_NOMATCH) break;
        if (result < 0)
            throw InputError(concat("The tokenizer cannot split this text: ", regexError(result), "."));
        const PCRE2_SIZE* span = pcre2_get_ovector_pointer(data.get());
        matches.push_back({span[0], span[1]});
    }
    return matches;
}

std::string Pattern::replaceAll(std::string_view text, std::string_view replacement) const {
    std::string result;
    size_t done = 0;
    for (const Match& match : findAll(text)) {
        result.append(text.substr(done, match.begin - done)).append(replacement);
        done = match.end;
    }
    return result.append(text.substr(done));
}

}  // namespace layerlane
