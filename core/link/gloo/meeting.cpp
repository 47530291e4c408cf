#include "core/link/meeting.h"

#include <fcntl.h>

#include <ATen/ATen.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/out_of_memory.h"
#include "core/link/gloo/c10d.h"
#include "core/link/gloo/sockets.h"

namespace layerlane {
namespace {

c10::intrusive_ptr<c10d::Backend> formGroup(const Processes::Options& options) {
    const sockets::Address place = sockets::Address::resolve(options.address, options.port);
    c10d::TCPStoreOptions meeting{.port = static_cast<uint16_t>(options.port),
                                  .isServer = options.rank == 0 && !options.meetsAtLauncher,
                                  .waitWorkers = false,
                                  .timeout = options.patience};
    // By itself the store would listen on every address. It takes the copy over.
    if (meeting.isServer)
        meeting.masterListenFd = ::fcntl(sockets::listenOn(place).number(), F_DUPFD_CLOEXEC, 0);
    // A launcher's store outlives the processes that it restarts.
    const auto store = c10::make_intrusive<c10d::PrefixStore>(
        "layerlane" + environmentVariable("TORCHELASTIC_RESTART_COUNT").value_or(""),
        c10::make_intrusive<c10d::TCPStore>(place.host(), meeting));
    const auto gloo = c10d::ProcessGroupGloo::Options::create(options.patience);
    gloo->devices.push_back(
        c10d::ProcessGroupGloo::createDeviceForHostname(sockets::ownAddressTowards(place).host()));
    auto group = c10::make_intrusive<c10d::ProcessGroupGloo>(store, options.rank, options.count, gloo);
    group->barrier()->wait();
    return group;
}

}  // namespace

std::function<bool(bool)> meet(const Processes::Options& options) {
    c10::intrusive_ptr<c10d::Backend> group;
    try {
        group = formGroup(options);
    } catch (const std::exception& error) {
        throw Error(concat("The processes could not meet at ", options.address, ", port ", options.port, ". ",
                           messageOf(error)));
    }
    return [group](bool own) {
        std::vector<at::Tensor> refusals{at::full({1}, own ? 0 : 1, at::kInt)};
        try {
            group->barrier()->wait();
            group->allreduce(refusals)->wait();
        } catch (const std::exception& error) {
            throw Error(concat("Another process has ended, or did not come in time. ", messageOf(error)));
        }
        return refusals.front().item<int>() == 0;
    };
}

}  // namespace layerlane
