#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace layerlane::protocol {

/// An engine on another computer, reached through the user's own ssh client.
struct RemoteEngine {
    static constexpr const char* usualProgram = "layerlane-cli";
    /// ssh's own status for any failure.
    static constexpr int sshFailed = 255;

    /// An alias from the ssh configuration, or [user@]host[:port].
    std::string host;
    /// A name on that computer's PATH, or a path there.
    std::string program = usualProgram;

    /// They run the program with `command`, which is plain words. Throws InputError for text that ssh, or a
    /// shell that it starts, could take for anything else.
    std::vector<std::string> sshArguments(const std::string& command = "serve") const;
    /// The command that the user can run to reach a loopback port of that computer under the same number
    /// here. Throws InputError for such a host as sshArguments() refuses.
    std::string forwardingCommand(int port) const;
    /// What it means that ssh ended with this status, before or after the engine's greeting; empty if it is
    /// the engine's own status.
    std::string explainExit(int status, bool hadGreeted) const;
};

/// ssh://HOST/PATH: a model on another computer, where one text has to name both.
struct RemoteAddress {
    std::string host;
    /// Absolute.
    std::string path;

    /// Nothing for text of another kind. Throws InputError if it lacks the path.
    static std::optional<RemoteAddress> parse(std::string_view text);
    std::string text() const;
};

}  // namespace layerlane::protocol
