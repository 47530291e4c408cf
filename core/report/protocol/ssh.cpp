#include "core/report/protocol/ssh.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/report/protocol/folder_listing.h"

namespace layerlane::protocol {
namespace {

constexpr std::string_view sshScheme = "ssh://";
constexpr int64_t highestPort = 65535;

// The statuses of a shell.
constexpr int notExecutable = 126;
constexpr int notFound = 127;
constexpr int killedUnderShell = 137;

bool isPlain(std::string_view text, std::string_view punctuation) {
    return !text.empty() && text.front() != '-' && std::ranges::all_of(text, [&](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
               punctuation.find(c) != std::string_view::npos;
    });
}

/// ssh pastes the user and the host into a ProxyCommand, which a shell runs, so quoting would not do.
std::vector<std::string> destinationArguments(std::string_view text) {
    std::string_view host = text.substr(text.rfind('@') + 1);
    const std::string_view user = text.substr(0, text.size() - host.size());
    std::optional<std::string_view> port;
    const size_t colon = host.rfind(':');
    if (colon != std::string_view::npos && (host.find(':') == colon || host[colon - 1] == ']')) {
        port = host.substr(colon + 1);
        host = host.substr(0, colon);
    }
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

    const int64_t number = port ? parseInteger(*port).value_or(0) : 1;
    if (!isPlain(host, "._-:") || (!user.empty() && (user == "@" || !isPlain(user, "._-@"))) || number < 1 ||
        number > highestPort) {
        throw InputError(concat(inQuotes(text), " is not a host. Give a name from your ssh configuration, ",
                                "or user@host, or user@host:port."));
    }
    if (!port) return {"--", concat(user, host)};
    return {"-p", concat(number), "--", concat(user, host)};
}

/// One word to sh, csh and fish alike: what any of them heeds inside quotes is escaped outside them.
std::string shellWord(std::string_view text) {
    if (isPlain(text, "._-/")) return std::string(text);
    std::string word = "'";
    for (const char c : text) word += c == '\'' || c == '\\' || c == '!' ? concat("'\\", c, '\'') : concat(c);
    return word + "'";
}

}  // namespace

std::vector<std::string> RemoteEngine::sshArguments(const std::string& command) const {
    if (trimmed(program).empty() ||
        std::ranges::any_of(program, [](unsigned char c) { return c < static_cast<unsigned char>(' '); }))
        throw InputError("Name the engine's program on one line: layerlane-cli, or the path to it.");
    // A terminal would mangle the messages, and a forwarding would open a port.
    std::vector<std::string> arguments{"-T", "-x", "-a"};
    for (const char* option : {"ClearAllForwardings=yes", "RemoteCommand=none", "ConnectTimeout=10",
                               "ServerAliveInterval=10", "ServerAliveCountMax=3"})
        arguments.insert(arguments.end(), {"-o", option});
    for (std::string& word : destinationArguments(host)) arguments.push_back(std::move(word));
    arguments.push_back(shellWord(withoutTilde(program)) + " " + command);
    return arguments;
}

std::string RemoteEngine::forwardingCommand(int port) const {
    std::vector<std::string> destination = destinationArguments(host);
    std::erase(destination, "--");
    return concat("ssh -N -L ", port, ":127.0.0.1:", port, " ", join(destination, " "));
}

std::string RemoteEngine::explainExit(int status, bool hadGreeted) const {
    // ssh ends with -1 when the server gave it no status. Only POSIX makes that 255.
    if (status == -1) status = sshFailed;
    if (hadGreeted) {
        // ssh gives the same status for a program that a signal ended.
        if (status == sshFailed)
            return concat("The connection to ", host, " was lost, or the engine there was killed.");
        if (status == killedUnderShell)
            return concat("The engine on ", host, " was killed, as happens when the system runs out of RAM.");
        return {};
    }
    if (status == sshFailed) return concat("ssh could not connect to ", host, ".");
    if (status == notFound || status == notExecutable) {
        return concat(inQuotes(program), " could not be started on ", host,
                      ". Install Layerlane there, or give the path to its layerlane-cli.");
    }
    return concat(inQuotes(program), " on ", host, " ended with status ", status,
                  " without answering as Layerlane's engine.");
}

std::optional<RemoteAddress> RemoteAddress::parse(std::string_view text) {
    if (!text.starts_with(sshScheme)) return std::nullopt;
    const size_t slash = text.find('/', sshScheme.size());
    if (slash == std::string_view::npos || slash == sshScheme.size())
        throw InputError(concat(inQuotes(text), " names no model. Write ssh://host/path/to/model."));
    return RemoteAddress{std::string(text.substr(sshScheme.size(), slash - sshScheme.size())),
                         std::string(text.substr(slash))};
}

std::string RemoteAddress::text() const {
    return concat(sshScheme, host, path);
}

}  // namespace layerlane::protocol
