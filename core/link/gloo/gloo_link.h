#pragma once

#include <functional>

#include "core/link/gloo/sockets.h"
#include "core/link/link.h"

namespace layerlane {

/// A link by Gloo, over a stream whose other end calls this with the other of the ranks 0 and 1. `explain`
/// adds what is known of why it has ended, and lives as long as the link.
std::unique_ptr<Link> glooLink(int rank, sockets::Descriptor input, sockets::Descriptor output,
                               std::function<void(LinkLost&)> explain);

}  // namespace layerlane
