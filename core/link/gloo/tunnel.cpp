#include "core/link/gloo/tunnel.h"

#include <unistd.h>

#include <vector>

#include "core/link/link.h"

namespace layerlane {
namespace {

constexpr size_t tunnelBufferBytes = size_t{1} << 17;

/// Empty at the end of the stream.
std::string_view readSome(int descriptor, std::vector<char>& buffer) {
    ssize_t count = 0;
    do {
        count = ::read(descriptor, buffer.data(), buffer.size());
    } while (count < 0 && errno == EINTR);
    return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

}  // namespace

Tunnel::Tunnel(sockets::Descriptor gloo, sockets::Descriptor input, sockets::Descriptor output)
    : gloo_(std::move(gloo)),
      input_(std::move(input)),
      output_(std::move(output)),
      inward_([this] { carryIn(); }),
      outward_([this] { carryOut(); }) {}

Tunnel::~Tunnel() {
    close();
    ::shutdown(gloo_.number(), SHUT_RDWR);
}

void Tunnel::close() const {
    // Gloo may still write, and would get a signal if nobody were reading.
    ::shutdown(gloo_.number(), SHUT_WR);
    ::shutdown(input_.number(), SHUT_RDWR);
}

void Tunnel::carryIn() {
    std::vector<char> buffer(tunnelBufferBytes);
    while (!(fellSilent_ = !sockets::awaitInput(input_.number(), Link::longestSilence))) {
        const std::string_view bytes = readSome(input_.number(), buffer);
        if (bytes.empty() || !sockets::writeAll(gloo_.number(), bytes)) break;
    }
    close();
}

void Tunnel::carryOut() const {
    std::vector<char> buffer(tunnelBufferBytes);
    for (std::string_view bytes; !(bytes = readSome(gloo_.number(), buffer)).empty();) {
        if (!sockets::writeAll(output_.number(), bytes)) close();
    }
}

}  // namespace layerlane
