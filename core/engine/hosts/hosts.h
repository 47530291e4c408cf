#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <vector>

#include "core/engine/hosts/host_connection.h"
#include "core/plan/host_share.h"

namespace layerlane {

class HostObserver;

/// The engines on other computers, as the one that leads them gives orders and gets replies. Only post() may
/// be called from another thread than the engine's own.
class Hosts {
public:
    using Clock = std::chrono::steady_clock;

    struct Reply {
        int64_t ticket = 0;
        Host host;
        Message message;
        Clock::time_point sent;
        Clock::time_point arrived;
    };
    /// Sees a reply that has not failed, on the thread that received it, before anyone can take it.
    using Relay = std::function<void(Reply&)>;

    Hosts() = default;
    ~Hosts();
    Hosts(const Hosts&) = delete;
    Hosts& operator=(const Hosts&) = delete;

    /// In place of any connection to it. Throws as HostConnection does.
    void connect(Host host, const AddedHost::Access& access, int threads);
    void disconnect(Host host);
    /// False once it has been lost.
    bool isConnected(Host host) const;

    /// Those that the plan in force uses. While they work, the loss of any ends every wait.
    const std::set<Host>& inUse() const { return inUse_; }
    /// `restore` brings back those that have been lost.
    void use(std::set<Host> hosts, std::function<void()> restore);

    /// Notes that some may lack their part of that plan, so that the next run restores them.
    void distrust() { areReady_ = false; }

    /// Runs `work`, which may give orders and wait for them. The Progress that it gets also stops once a host
    /// in use is lost, and then this throws HostLost. If it throws, the orders under way are cancelled.
    void lead(const Progress& progress, const std::function<void(const Progress&)>& work);
    /// The same for a run of the plan in force. First it brings lost hosts back, and afterwards it lets them
    /// rest. With no `hosts`, it just runs `work`.
    static void leadRun(Hosts* hosts, const Progress& progress,
                        const std::function<void(const Progress&)>& work);
    /// That of the work that is being led.
    const Progress& progress() const { return progress_; }

    /// An order that gets no reply. One for a host that is not connected is dropped.
    void tell(Host host, const Message& order);
    void tellAll(const Json& order);
    /// For destructors: an order that has only a name, and perhaps the session that it concerns.
    void tellInParting(const std::set<Host>& hosts, const char* order, int64_t session = 0) noexcept;
    /// Gives the ticket that its reply will have.
    int64_t post(Host host, Message order, Relay relay = {});
    /// These three throw HostLost, Cancelled, or the error that an order has met, with its host's name.
    Reply await(int64_t ticket);
    Message ask(Host host, Message order) { return await(post(host, std::move(order))).message; }
    /// All the replies that have come, in order. With `waits`, there is at least one.
    std::vector<Reply> takeReplies(bool waits);
    /// Cancels the orders under way, and forgets their replies. No Relay runs after this.
    void abandon();

    const std::vector<HostObserver*>& observers() const { return observers_; }

private:
    friend class HostObserver;

    struct Pending {
        Host host;
        Clock::time_point sent;
        Relay relay;
    };

    void hear(Host host, Message message);
    void lose(Host host, const std::string& why);
    /// Why a host whose reply is awaited has been lost; null if none has. The mutex must be held.
    const std::string* fatalLoss() const;
    /// Returns with the mutex held, once `isOver`.
    std::unique_lock<std::mutex> waitUntil(const std::function<bool()>& isOver);

    mutable std::mutex mutex_;
    std::condition_variable_any changed_;
    std::map<Host, std::shared_ptr<HostConnection>> connections_;
    std::map<Host, std::string> losses_;
    std::set<Host> inUse_;
    std::map<int64_t, Pending> pending_;
    std::deque<Reply> replies_;
    int64_t lastTicket_ = 0;
    /// The latest progress that a host has reported, until it is passed on.
    std::optional<std::pair<Host, Message>> report_;
    /// Stops the work that is being led. If a loss has done so, this says which.
    std::stop_source alarm_;
    std::string causeOfAlarm_;
    /// Held, shared, while a Relay runs.
    std::shared_mutex relaying_;

    Progress progress_;
    bool isLeading_ = false;
    bool areReady_ = true;
    std::function<void()> restore_;
    std::vector<HostObserver*> observers_;
};

/// Has other computers look at their blocks' calls, for as long as it exists.
class HostObserver {
public:
    /// `hosts` may be null.
    explicit HostObserver(Hosts* hosts) : hosts_(hosts) {
        if (hosts_ != nullptr) hosts_->observers_.push_back(this);
    }
    virtual ~HostObserver() {
        if (hosts_ != nullptr) std::erase(hosts_->observers_, this);
    }
    HostObserver(const HostObserver&) = delete;
    HostObserver& operator=(const HostObserver&) = delete;

    /// Adds to BlockCall::wishes.
    virtual void wish(Json& wishes) const = 0;
    /// This computer has passed its work on.
    virtual void passedOn() {}
    virtual void heard(const HostStage& stage, const Hosts::Reply& reply) = 0;

protected:
    Hosts* hosts() const { return hosts_; }

private:
    Hosts* hosts_;
};

}  // namespace layerlane
