#include "core/engine/hosts/hosts.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <utility>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/engine/hosts/orders.h"
#include "core/kernels/cpu/threads.h"

namespace layerlane {
namespace {

void throwIfFailed(const Hosts::Reply& reply) {
    const JsonView view = reply.message.view();
    if (!view["failed"]) return;
    const std::string message = concat("On ", reply.host.name(), ": ", view["failed"].text());
    if (view["bad_input"].flagOr(false)) throw InputError(message);
    if (view["out_of_memory"].flagOr(false)) throw OutOfMemory(message);
    throw Error(message);
}

}  // namespace

Hosts::~Hosts() {
    abandon();
    while (!connections_.empty()) disconnect(connections_.begin()->first);
}

void Hosts::connect(Host host, const AddedHost::Access& access, int threads) {
    disconnect(host);
    auto connection =
        std::make_shared<HostConnection>(host, access, threads,
                                         HostConnection::Listeners{std::bind_front(&Hosts::hear, this, host),
                                                                   std::bind_front(&Hosts::lose, this, host)},
                                         progress_.stop);
    const std::lock_guard lock(mutex_);
    connections_[host] = std::move(connection);
}

void Hosts::disconnect(Host host) {
    std::unique_lock lock(mutex_);
    auto connection = connections_.extract(host);
    lock.unlock();
    // Its thread ends here, and reports a loss that is none.
    connection = {};
    lock.lock();
    losses_.erase(host);
}

bool Hosts::isConnected(Host host) const {
    const std::lock_guard lock(mutex_);
    return connections_.contains(host) && !losses_.contains(host);
}

void Hosts::use(std::set<Host> hosts, std::function<void()> restore) {
    const std::lock_guard lock(mutex_);
    inUse_ = std::move(hosts);
    restore_ = std::move(restore);
    areReady_ = true;
}

void Hosts::lead(const Progress& progress, const std::function<void(const Progress&)>& work) {
    const bool isOutermost = !std::exchange(isLeading_, true);
    if (isOutermost) {
        const std::lock_guard lock(mutex_);
        alarm_ = {};
        causeOfAlarm_.clear();
    }
    const std::stop_callback passOnStop(progress.stop, [this] { alarm_.request_stop(); });
    const Progress watched{progress.listener, alarm_.get_token()};
    const auto leave = c10::make_scope_exit([&, outer = std::exchange(progress_, watched)] {
        progress_ = outer;
        isLeading_ = !isOutermost;
    });
    try {
        work(watched);
    } catch (const Cancelled&) {
        abandon();
        const std::lock_guard lock(mutex_);
        if (!causeOfAlarm_.empty()) throw HostLost(causeOfAlarm_);
        throw;
    } catch (...) {
        abandon();
        throw;
    }
}

void Hosts::leadRun(Hosts* hosts, const Progress& progress,
                    const std::function<void(const Progress&)>& work) {
    if (hosts == nullptr) return work(progress);
    if (!std::exchange(hosts->areReady_, true) ||
        !std::ranges::all_of(hosts->inUse(), std::bind_front(&Hosts::isConnected, hosts)))
        hosts->lead(progress, [hosts](const Progress& /*watched*/) { hosts->restore_(); });
    const auto rest = c10::make_scope_exit([hosts] { hosts->tellInParting(hosts->inUse(), order::rest); });
    hosts->lead(progress, work);
}

void Hosts::tell(Host host, const Message& order) {
    std::unique_lock lock(mutex_);
    const auto found = connections_.find(host);
    const std::shared_ptr<HostConnection> connection = found != connections_.end() ? found->second : nullptr;
    lock.unlock();
    if (connection) connection->send(order);
}

void Hosts::tellAll(const Json& order) {
    for (const Host host : inUse_) tell(host, {order});
}

void Hosts::tellInParting(const std::set<Host>& hosts, const char* order, int64_t session) noexcept {
    try {
        for (const Host host : hosts) tell(host, {{{"order", order}, {"session", session}}});
    } catch (const std::exception& error) {
        warn(messageOf(error));
    }
}

int64_t Hosts::post(Host host, Message order, Relay relay) {
    std::unique_lock lock(mutex_);
    const int64_t ticket = ++lastTicket_;
    pending_[ticket] = {host, Clock::now(), std::move(relay)};
    if (!connections_.contains(host)) losses_.try_emplace(host, concat(host.name(), " is not connected."));
    lock.unlock();
    order.header["id"] = ticket;
    tell(host, order);
    return ticket;
}

void Hosts::hear(Host host, Message message) {
    if (const JsonView warning = message.view()["warning"])
        return warn(concat("On ", host.name(), ": ", warning.text()));
    const std::shared_lock relaying(relaying_);
    std::unique_lock lock(mutex_);
    const auto pending = pending_.find(message.view()["id"].integerOr(0));
    if (pending == pending_.end()) return;
    if (message.view()["working"]) {
        report_.emplace(host, std::move(message));
    } else {
        Reply reply{pending->first, host, std::move(message), pending->second.sent, Clock::now()};
        const Relay relay = std::move(pending->second.relay);
        lock.unlock();
        if (relay && !reply.message.view()["failed"]) relay(reply);
        lock.lock();
        pending_.erase(reply.ticket);
        replies_.push_back(std::move(reply));
    }
    changed_.notify_all();
}

void Hosts::lose(Host host, const std::string& why) {
    std::unique_lock lock(mutex_);
    losses_[host] = why;
    changed_.notify_all();
    if (!connections_.contains(host) || !inUse_.contains(host)) return;
    causeOfAlarm_ = why;
    auto raise = [alarm = alarm_]() mutable { alarm.request_stop(); };
    lock.unlock();
    raise();
}

const std::string* Hosts::fatalLoss() const {
    for (const auto& [host, why] : losses_) {
        const auto isAwaited = [lost = host](const auto& entry) { return entry.second.host == lost; };
        if (std::ranges::any_of(pending_, isAwaited)) return &why;
    }
    return nullptr;
}

std::unique_lock<std::mutex> Hosts::waitUntil(const std::function<bool()>& isOver) {
    while (true) {
        waitOnEveryThread([&] {
            std::unique_lock lock(mutex_);
            changed_.wait(lock, progress_.stop,
                          [&] { return isOver() || report_ || fatalLoss() != nullptr; });
        });
        std::unique_lock lock(mutex_);
        if (isOver()) return lock;
        if (const std::string* loss = fatalLoss()) throw HostLost(*loss);
        const auto report = std::exchange(report_, std::nullopt);
        lock.unlock();
        progress_.throwIfStopped();
        if (!report) continue;
        const JsonView view = report->second.view();
        progress_.report(concat(view["working"].text(), " on ", report->first.name()), view["done"].integer(),
                         view["total"].integer());
    }
}

Hosts::Reply Hosts::await(int64_t ticket) {
    const auto find = [&] { return std::ranges::find(replies_, ticket, &Reply::ticket); };
    const std::unique_lock lock = waitUntil([&] { return find() != replies_.end(); });
    const auto found = find();
    Reply reply = std::move(*found);
    replies_.erase(found);
    report_.reset();
    throwIfFailed(reply);
    return reply;
}

std::vector<Hosts::Reply> Hosts::takeReplies(bool waits) {
    const std::unique_lock lock =
        waits ? waitUntil([&] { return !replies_.empty(); }) : std::unique_lock(mutex_);
    std::vector<Reply> replies(std::make_move_iterator(replies_.begin()),
                               std::make_move_iterator(replies_.end()));
    replies_.clear();
    std::ranges::for_each(replies, &throwIfFailed);
    return replies;
}

void Hosts::abandon() {
    std::set<Host> working;
    {
        const std::lock_guard noRelays(relaying_);
        const std::lock_guard lock(mutex_);
        for (const auto& [ticket, pending] : std::exchange(pending_, {})) working.insert(pending.host);
        replies_.clear();
        report_.reset();
    }
    tellInParting(working, order::cancel);
}

}  // namespace layerlane
