#include "core/engine/hosts/host_connection.h"

#include "core/base/strings.h"
#include "core/device/out_of_memory.h"

namespace layerlane {

HostConnection::HostConnection(Host host, const AddedHost::Access& access, int threads, Listeners listeners,
                               const std::stop_token& stop)
    : engine_{host.name(), access.program}, listeners_(std::move(listeners)) {
    const std::vector<std::string> arguments = engine_.sshArguments(concat(
        "lend", access.isDirect ? " --direct" : "", threads > 0 ? concat(" --threads ", threads) : ""));
    try {
        link_ = linkThroughSsh(arguments, stop);
        link_->barrier();
    } catch (const LinkLost& lost) {
        throw HostLost(explain(lost));
    } catch (const Cancelled&) {
        throw;
    } catch (const InputError& error) {
        throw InputError(concat(host.name(), " cannot be added. ", error.what()));
    } catch (const std::exception& error) {
        throw HostLost(concat(host.name(), " cannot be added. ", messageOf(error)));
    }
    listener_ = std::jthread([this] { listen(); });
}

HostConnection::~HostConnection() {
    link_->close();
}

void HostConnection::send(const Message& message) {
    try {
        link_->send(message);
    } catch (const LinkLost&) {
        link_->close();
    }
}

void HostConnection::listen() {
    std::string why;
    try {
        while (why.empty()) {
            Message message = link_->receive();
            if (const JsonView reason = message.view()["ends"])
                why = concat("The engine on ", engine_.host, " has ended. ", reason.text());
            listeners_.message(std::move(message));
        }
    } catch (const LinkLost& lost) {
        why = explain(lost);
    } catch (const std::exception& error) {
        why = concat("The engine on ", engine_.host, " cannot be understood. ", messageOf(error));
    }
    link_->close();
    listeners_.lost(why);
}

std::string HostConnection::explain(const LinkLost& lost) const {
    if (lost.fellSilent)
        return concat(engine_.host, " has not answered for ", Link::longestSilence.count(),
                      " seconds. It hangs, or has been cut off.");
    const int status = lost.status.value_or(protocol::RemoteEngine::sshFailed);
    std::string why = engine_.explainExit(status, lost.hadGreeted);
    if (why.empty()) why = concat("The engine on ", engine_.host, " has ended with status ", status, ".");
    return lost.lastErrors.empty() ? why : concat(why, " ", lost.lastErrors);
}

}  // namespace layerlane
