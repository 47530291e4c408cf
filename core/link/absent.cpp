// For Windows, where LibTorch's Gloo has another transport, which does not speak with that of Linux.
#include "core/link/link.h"
#include "core/link/meeting.h"

namespace layerlane {
namespace {

[[noreturn]] void refuseOtherComputers() {
    throw InputError(
        "Only engines on Linux can work together. Connect to one of the computers over SSH, and add the "
        "others there.");
}

}  // namespace

std::unique_ptr<Link> linkThroughSsh(const std::vector<std::string>& /*arguments*/,
                                     const std::stop_token& /*stop*/) {
    refuseOtherComputers();
}

std::unique_ptr<Link> linkToStarter(bool /*isDirect*/) {
    refuseOtherComputers();
}

std::function<bool(bool)> meet(const Processes::Options& /*options*/) {
    throw InputError("Several processes can work together only on Linux.");
}

}  // namespace layerlane
