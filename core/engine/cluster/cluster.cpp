#include "core/engine/cluster/cluster.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>

#include "core/base/statistics.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/device/host_allocator.h"
#include "core/engine/cluster/model_copy.h"

namespace layerlane {

Machine Cluster::beside(Machine computer) const {
    for (const auto& [host, member] : members_) {
        if (!member.computer.lanes.empty()) computer.add(host, member.computer, member.link);
    }
    return computer;
}

void Cluster::keepOnly(const MachineSettings& settings) {
    for (auto member = members_.begin(); member != members_.end();) {
        const AddedHost* wanted = settings.find(member->first);
        if (wanted != nullptr && *wanted == member->second.added) {
            ++member;
            continue;
        }
        hosts_.disconnect(member->first);
        member = members_.erase(member);
    }
}

void Cluster::add(const AddedHost& added, const MachineSettings& settings, const OpenModel& model,
                  Measure measure) {
    if (!added.access)
        throw InputError(concat("The project names the computer ", inQuotes(added.host.name()),
                                ", which you have not entered. If you trust it, add it yourself (--host ",
                                added.host.name(), ")."));
    Member& member = members_.try_emplace(added.host, Member{added}).first->second;
    const bool isConnected = hosts_.isConnected(added.host);
    if (isConnected && member.knowsModel) return;
    // It loses its part of the plan in force, if it has one.
    if (hosts_.inUse().contains(added.host)) hosts_.distrust();
    if (!isConnected) connect(member);
    const Message answer = hosts_.ask(added.host, {{{"order", order::describe},
                                                    {"places", placesOfOwnCopies(model, added)},
                                                    {"machine", settings.of(added.host).toJson()},
                                                    {"measures", measure != Measure::Never}}});
    member.computer = Machine::fromJson(answer.view());
    member.blocks.clear();
    member.knowsModel = true;
}

void Cluster::connect(Member& member) {
    const AddedHost::Access access = member.added.access.value_or(AddedHost::Access());
    const Host host = member.added.host;
    hosts_.progress().report("Connecting to " + host.name(), 0, 0);
    member.blocks.clear();
    member.knowsModel = false;
    hosts_.connect(host, access, threads_);
    member.link = measureLink(host);
    member.link.isDirect = access.isDirect;
}

LinkRates Cluster::measureLink(Host host) {
    const auto roundTrip = [&](const at::Tensor& load) {
        return secondsOf([&] { hosts_.ask(host, {{{"order", order::echo}}, {load}}); });
    };
    // The first waits for the engine to start.
    roundTrip({});
    std::vector<double> times(9);
    for (double& time : times) time = roundTrip({});
    LinkRates link{Rates::Source::Measured, median(times) / 2};
    // The link may keep them a little longer, and they are no part of a run's memory.
    const HostUseScope apart(HostUse::Uncounted);
    // Random bytes, since ssh may compress.
    const at::Tensor noise = at::empty({2 * mebibyte}, at::kByte).random_(at::detail::createCPUGenerator());
    constexpr double longEnough = 0.25;
    link.bytesPerSecond = 0;
    double seconds = 0;
    for (const int64_t bytes : {mebibyte / 2, 2 * mebibyte, 2 * mebibyte, 2 * mebibyte}) {
        if (seconds > longEnough) break;
        seconds = roundTrip(noise.narrow(0, 0, bytes));
        // A large message takes three trips, and its answer one.
        const double sending = std::max(seconds - 4 * link.delaySeconds, seconds / 8);
        link.bytesPerSecond = std::max(link.bytesPerSecond, static_cast<double>(bytes) / sending);
    }
    return link;
}

void Cluster::provide(Member& member, const OpenModel& model, const std::vector<Host>& hostsOfBlocks) {
    std::vector<int64_t> blocks;
    for (int64_t block = 0; block < std::ssize(hostsOfBlocks); ++block) {
        if (hostsOfBlocks[block] == member.added.host) blocks.push_back(block);
    }
    if (std::ranges::includes(member.blocks, blocks)) return;
    member.blocks.clear();
    try {
        provideCopy(hosts_, member.added, model, blocks);
    } catch (...) {
        // Files that are half sent stay locked against other engines until then.
        closeModelOn(member);
        throw;
    }
    member.blocks.insert(blocks.begin(), blocks.end());
}

void Cluster::load(const OpenModel& model, const std::vector<Loading>& loadings,
                   const std::function<void()>& loadOwn) {
    std::set<Host> used;
    for (const Loading& loading : loadings) used.insert(loading.host);
    for (auto& [host, member] : members_) {
        if (!used.contains(host)) closeModelOn(member);
    }
    hosts_.use(std::move(used), [this, &model, loadings] { loadOthers(model, loadings, [] {}); });
    loadOthers(model, loadings, loadOwn);
}

void Cluster::loadOthers(const OpenModel& model, const std::vector<Loading>& loadings,
                         const std::function<void()>& meanwhile) {
    if (loadings.empty()) return meanwhile();
    const std::vector<Host> blocks = hostsOfBlocks(Layout(model.outline(), loadings.front().plan));
    std::vector<int64_t> tickets;
    try {
        for (const Loading& loading : loadings) {
            if (!members_.contains(loading.host)) throw HostLost(loading.host.name() + " has been removed.");
            Member& member = members_.at(loading.host);
            if (!hosts_.isConnected(loading.host)) connect(member);
            provide(member, model, blocks);
            tickets.push_back(hosts_.post(loading.host, loading.toMessage()));
        }
        meanwhile();
        for (const int64_t ticket : tickets) {
            const Hosts::Reply reply = hosts_.await(ticket);
            Member& member = members_.at(reply.host);
            member.computer = Machine::fromJson(reply.message.view());
            member.knowsModel = true;
        }
    } catch (...) {
        hosts_.distrust();
        throw;
    }
}

void Cluster::closeModelOn(Member& member) {
    hosts_.tell(member.added.host, {{{"order", order::close}}});
    member.blocks.clear();
}

void Cluster::closeModel() {
    hosts_.use({}, {});
    for (auto& [host, member] : members_) {
        closeModelOn(member);
        member.knowsModel = false;
    }
}

}  // namespace layerlane
