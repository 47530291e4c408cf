#pragma once

#include "core/link/gloo/c10d.h"
#include "core/link/gloo/sockets.h"

namespace layerlane {

/// A Gloo group of two, whose other member is whatever is joined to the socket.
///
/// Gloo lets in anyone who reaches its port and guesses a small number. So neither member ever accepts a
/// connection. Each is told that the other is at a port of its own process, and calls that. Gloo's own port
/// is sealed before it is told anything. Once both have called, their two sockets carry the same protocol as
/// one connection between them would.
struct GlooPair {
    /// `rank` is 0 on one side and 1 on the other. Throws Error.
    explicit GlooPair(int rank);

    c10::intrusive_ptr<c10d::Backend> backend;
    sockets::Descriptor socket;
};

}  // namespace layerlane
