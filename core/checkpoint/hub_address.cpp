#include "core/checkpoint/hub_address.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/checkpoint/weight_names.h"

namespace layerlane {
namespace {

/// Ids, revisions and files become paths in the cache.
bool isPlainPath(std::string_view text) {
    return staysInsideFolder(text) &&
           std::ranges::none_of(text,
                                [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\\'; }) &&
           std::ranges::none_of(split(text, '/'), [](const std::string& part) {
               return part.empty() || part == "." || part == "..";
           });
}

std::string percentDecoded(std::string_view text) {
    std::string plain;
    for (size_t at = 0; at < text.size(); ++at) {
        uint8_t byte = 0;
        const bool isEscape =
            text[at] == '%' && at + 2 < text.size() &&
            std::from_chars(&text[at + 1], &text[at + 2] + 1, byte, 16).ptr == &text[at + 2] + 1;
        plain += isEscape ? static_cast<char>(byte) : text[at];
        at += isEscape ? 2 : 0;
    }
    return plain;
}

/// From "owner/name/blob/revision/file" and the like.
HubAddress addressOfPage(std::string_view path) {
    std::vector<std::string> parts = split(path.substr(0, path.find_first_of("?#")), '/');
    if (parts.back().empty()) parts.pop_back();
    const auto isView = [](const std::string& part) {
        return part == "tree" || part == "blob" || part == "resolve";
    };
    const auto view =
        std::find_if(parts.begin() + std::min<ptrdiff_t>(std::ssize(parts), 1), parts.end(), isView);
    if (parts.end() - view < 2) return {join(parts, "/")};
    return {join({parts.begin(), view}, "/"), percentDecoded(view[1]),
            percentDecoded(join({view + 2, parts.end()}, "/"))};
}

HubAddress addressAsTyped(std::string_view text) {
    HubAddress address;
    if (const size_t colon = text.find(':'); colon != std::string_view::npos)
        address.file = std::exchange(text, text.substr(0, colon)).substr(colon + 1);
    if (const size_t at = text.find('@'); at != std::string_view::npos)
        address.revision = std::exchange(text, text.substr(0, at)).substr(at + 1);
    address.id = text;
    return address;
}

}  // namespace

bool isHubId(std::string_view text) {
    const std::vector<std::string> parts = split(text, '/');
    return parts.size() <= 2 && std::ranges::all_of(parts, [](const std::string& part) {
               return !part.empty() && part.front() != '.' && part.front() != '-' &&
                      part.find("--") == std::string::npos &&
                      lowered(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
                          std::string::npos;
           });
}

std::optional<HubAddress> HubAddress::parse(std::string_view text) {
    HubAddress address = addressAsTyped(text);
    for (const std::string_view site : {"https://huggingface.co/", "https://hf.co/"}) {
        if (text.starts_with(site)) address = addressOfPage(text.substr(site.size()));
    }
    if (address.file.size() > 1 && address.file.ends_with('/')) address.file.pop_back();
    if (!isHubId(address.id) || !isPlainPath(address.id) || !isPlainPath(address.revision) ||
        address.revision.find(':') != std::string::npos ||
        (!address.file.empty() && !isPlainPath(address.file)))
        return std::nullopt;
    if (!address.file.empty() && !isWeightsName(address.file) && !address.file.ends_with(".json"))
        address.file += '/';
    return address;
}

std::string HubAddress::text() const {
    // An id that looks like a file's name keeps its revision, so that it is not taken for one.
    const bool isBare = revision == "main" && !isWeightsName(id) && !id.ends_with(".json");
    return concat(id, isBare ? "" : "@" + revision, file.empty() ? "" : ":" + file);
}

}  // namespace layerlane
