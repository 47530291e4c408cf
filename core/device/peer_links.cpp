#include "core/device/peer_links.h"

#include <ATen/ATen.h>

#include <map>
#include <mutex>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/device/devices.h"
#include "core/device/host_allocator.h"

namespace layerlane {
namespace {

struct PeerLink {
    bool isBroken = false;
    /// Copies of up to this size are not compared any more.
    size_t trustedBytes = 0;
};

std::mutex linkMutex;
std::map<std::pair<int, int>, PeerLink> peerLinks;

/// The memory under a tensor that has no gaps, in the order in which it lies.
at::Tensor bytesUnder(const at::Tensor& dense) {
    return dense.as_strided({dense.numel()}, {1}).view(at::kByte);
}

/// Compares a piece at a time, so that it takes no RAM to speak of.
void judge(PeerLink& link, const at::Tensor& source, const at::Tensor& copy) {
    const HostUseScope pieces(HostUse::Uncounted);
    const at::Tensor sent = bytesUnder(source);
    const at::Tensor arrived = bytesUnder(copy);
    for (int64_t first = 0; first < sent.numel() && !link.isBroken; first += mebibyte) {
        const at::Tensor piece = sent.slice(0, first, first + mebibyte).cpu();
        link.isBroken = !piece.equal(arrived.slice(0, first, first + mebibyte).cpu());
        // A link that delivers zeros would pass with nothing else.
        if (piece.any().item<bool>()) link.trustedBytes = 2 * source.nbytes();
    }
}

}  // namespace

at::Tensor copyBetweenGpus(const at::Tensor& tensor, c10::Device target) {
    const std::lock_guard lock(linkMutex);
    PeerLink& link = peerLinks[{tensor.device().index(), target.index()}];
    if (!link.isBroken) {
        if (tensor.nbytes() <= link.trustedBytes) return tensor.to(target);
        const at::Tensor source = tensor.is_non_overlapping_and_dense() ? tensor : tensor.contiguous();
        at::Tensor copy = source.to(target);
        judge(link, source, copy);
        if (!link.isBroken) return copy;
        warn(concat("Direct copies from ", laneOf(tensor.device()).label(), " to ", laneOf(target).label(),
                    " lose data, so they go through RAM instead."));
    }
    return tensor.cpu().to(target);
}

void forgetPeerLinks() {
    const std::lock_guard lock(linkMutex);
    peerLinks.clear();
}

}  // namespace layerlane
