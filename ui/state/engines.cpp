#include "ui/state/engines.h"

#include "core/base/error.h"
#include "core/base/strings.h"
#include "ui/state/chosen_threads.h"
#include "ui/state/known_hosts.h"

namespace layerlane::ui {
namespace {

/// Later, since this may come from the client's own receiver.
void dismissClient(EngineClient* client) {
    client->disconnect();
    client->deleteLater();
}

}  // namespace

Engines::Engines(EngineCommand local, EngineClient::Receiver receiver, QObject* parent)
    : QObject(parent), local_(std::move(local)), receiver_(std::move(receiver)) {}

EngineCommand Engines::commandFor(const QString& host) const {
    if (host.isEmpty()) return local_;
    if (const auto known = findKnownHost(host)) return EngineCommand::through(*known);
    throw InputError(concat("The model is on ", inQuotes(host.toStdString()),
                            ", which you have not connected to before."));
}

EngineClient& Engines::on(const QString& host) {
    EngineCommand command = commandFor(host);
    if (const int threads = chosenThreads(host); threads > 0)
        command.arguments << "--threads" << QString::number(threads);
    EngineClient*& client = clients_[host];
    if (client != nullptr && client->command().arguments == command.arguments) return *client;
    if (client != nullptr) dismissClient(client);
    client = new EngineClient(std::move(command), receiver_, this);
    connect(client, &EngineClient::lost, this,
            [this, host](const QString& reason, bool hadGreeted) { emit lost(host, reason, hadGreeted); });
    return *client;
}

void Engines::keepOnly(const QString& host) {
    for (const auto& [name, client] : clients_) {
        if (name != host) dismissClient(client);
    }
    std::erase_if(clients_, [&](const auto& entry) { return entry.first != host; });
}

}  // namespace layerlane::ui
