#pragma once

#include <atomic>
#include <thread>

#include "core/link/gloo/sockets.h"

namespace layerlane {

/// Copies bytes both ways, unread, between Gloo's socket and the stream to another computer. When that stream
/// ends or falls silent, Gloo sees its connection close.
class Tunnel {
public:
    Tunnel(sockets::Descriptor gloo, sockets::Descriptor input, sockets::Descriptor output);
    ~Tunnel();
    Tunnel(const Tunnel&) = delete;
    Tunnel& operator=(const Tunnel&) = delete;

    void close() const;
    bool fellSilent() const { return fellSilent_; }

private:
    void carryIn();
    void carryOut() const;

    sockets::Descriptor gloo_;
    sockets::Descriptor input_;
    sockets::Descriptor output_;
    std::atomic<bool> fellSilent_ = false;
    std::jthread inward_;
    std::jthread outward_;
};

}  // namespace layerlane
