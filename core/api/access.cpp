#include "core/api/access.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>

#include "core/api/api_error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

std::string madeUpKey() {
    std::array<unsigned char, 20> bytes{};
    if (RAND_bytes(bytes.data(), static_cast<int>(bytes.size())) != 1)
        throw Error("The system has no random numbers to make a key from. Set LAYERLANE_API_KEY.");
    constexpr std::string_view digits = "0123456789abcdef";
    std::string key = "sk-";
    for (const unsigned char byte : bytes) key += concat(digits[byte / 16], digits[byte % 16]);
    return key;
}

bool isOneAsciiWord(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, [](char byte) { return byte > ' ' && byte <= '~'; });
}

/// A Host header without its port, or the brackets of an IPv6 address. The port says nothing, since a tunnel
/// changes it.
std::string nameInHost(std::string_view host) {
    const size_t last = host.find_last_not_of("0123456789");
    if (last != std::string_view::npos && host[last] == ':') host = host.substr(0, last);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    return lowered(host);
}

std::string checkedOrigin(std::string_view given) {
    std::string origin = lowered(given.ends_with('/') ? given.substr(0, given.size() - 1) : given);
    const size_t scheme = origin.find("://");
    if (!isOneAsciiWord(origin) || scheme == std::string::npos ||
        origin.find_first_of("/*", scheme + 3) != std::string::npos)
        throw InputError(concat(inQuotes(given), " is not an origin. Write it like http://localhost:3000."));
    return origin;
}

}  // namespace

Access::Access(Settings settings) : settings_(std::move(settings)) {
    if (settings_.key.empty()) settings_.key = madeUpKey();
    if (!isOneAsciiWord(settings_.key))
        throw InputError(
            "The endpoint's key must be one word of ASCII characters, since a header carries it.");
    for (std::string& origin : settings_.origins) origin = checkedOrigin(origin);
    for (std::string& host : settings_.hosts) {
        if (!isOneAsciiWord(host) || host.find_first_of("/*") != std::string::npos)
            throw InputError(concat(inQuotes(host), " is not a host's name. Write it like example.lan."));
        host = nameInHost(host);
    }
    if (const std::string own = lowered(ownHostName()); !settings_.isOnLoopback && !own.empty())
        settings_.hosts.insert(settings_.hosts.end(), {own, own + ".local"});
}

/// A page can point a name of its own at this machine, but it cannot make an address its own.
bool Access::isOwnName(const std::string& name) const {
    const AddressKind kind = kindOfAddress(name);
    return name == "localhost" || kind == AddressKind::Loopback ||
           (kind == AddressKind::Other && !settings_.isOnLoopback) ||
           std::ranges::count(settings_.hosts, name) > 0;
}

bool Access::isAllowedOrigin(const std::string& origin) const {
    return std::ranges::count(settings_.origins, lowered(origin)) > 0;
}

void Access::checkSource(const ClientRequest& request) const {
    const std::string host = request.header("host");
    if (!isOwnName(nameInHost(host)))
        throw ApiError(403,
                       concat("The Host header, ", inQuotes(host), ", does not name this server. Use its ",
                              "address, or start it with --allow-host."),
                       "foreign_host");
    const std::string origin = request.header("origin");
    if (request.headers.contains("origin") && lowered(origin) != "http://" + lowered(host) &&
        !isAllowedOrigin(origin))
        throw ApiError(
            403,
            concat("The Origin header, ", inQuotes(origin), ", is of a page that may not use this ",
                   "server. To let it, start the server with --allow-origin."),
            "foreign_origin");
}

void Access::checkKey(const ClientRequest& request) const {
    constexpr std::string_view scheme = "bearer ";
    const std::string header = request.header("authorization");
    if (!lowered(header).starts_with(scheme))
        throw ApiError(401, "The request has no key. Send the header 'Authorization: Bearer KEY'.",
                       "invalid_api_key");
    const std::string_view given = trimmed(std::string_view(header).substr(scheme.size()));
    if (given.size() != key().size() || CRYPTO_memcmp(given.data(), key().data(), given.size()) != 0)
        throw ApiError(401, "The key is wrong. Use the one that the server was started with.",
                       "invalid_api_key");
}

HttpHeaders Access::headersFor(const ClientRequest& request) const {
    const std::string origin = request.header("origin");
    if (!isAllowedOrigin(origin)) return {};
    HttpHeaders headers{{"Access-Control-Allow-Origin", origin}, {"Vary", "Origin"}};
    if (request.method != "OPTIONS") return headers;
    headers["Access-Control-Allow-Methods"] = "GET, POST";
    headers["Access-Control-Allow-Headers"] = request.header("access-control-request-headers");
    return headers;
}

}  // namespace layerlane
