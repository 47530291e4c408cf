#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "core/link/link.h"
#include "core/plan/machine/added_host.h"
#include "core/report/protocol/ssh.h"

namespace layerlane {

/// Another computer has died, hung or been cut off, or could not be reached. The message names it.
class HostLost : public Error {
public:
    using Error::Error;
};

/// An engine on another computer, for as long as this exists.
class HostConnection {
public:
    /// Both are called on a thread of the connection's. The second is the last call.
    struct Listeners {
        std::function<void(Message)> message;
        std::function<void(const std::string& why)> lost;
    };

    /// `threads` is that engine's --threads, or 0. Throws HostLost, InputError or Cancelled.
    HostConnection(Host host, const AddedHost::Access& access, int threads, Listeners listeners,
                   const std::stop_token& stop);
    ~HostConnection();
    HostConnection(const HostConnection&) = delete;
    HostConnection& operator=(const HostConnection&) = delete;

    /// From any thread. If the link has ended, the listener hears of that, and this does nothing.
    void send(const Message& message);

private:
    void listen();
    std::string explain(const LinkLost& lost) const;

    protocol::RemoteEngine engine_;
    Listeners listeners_;
    std::unique_ptr<Link> link_;
    std::jthread listener_;
};

}  // namespace layerlane
