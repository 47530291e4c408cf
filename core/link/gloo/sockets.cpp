#include "core/link/gloo/sockets.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <filesystem>
#include <system_error>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane::sockets {
namespace {

[[noreturn]] void failTo(const std::string& what) {
    throw Error(concat("Cannot ", what, ": ", std::generic_category().message(errno), "."));
}

void switchOn(int socket, int level, int option) {
    const int on = 1;
    ::setsockopt(socket, level, option, &on, sizeof(on));
}

Descriptor openSocket(const Address& address, int type) {
    return {::socket(address.storage.ss_family, type | SOCK_CLOEXEC, 0), "open a socket"};
}

std::vector<int> ownDescriptors() {
    std::vector<int> numbers;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
        numbers.push_back(static_cast<int>(parseInteger(entry.path().filename().string()).value_or(-1)));
    return numbers;
}

std::optional<Address> peerOf(int socket) {
    Address address;
    if (::getpeername(socket, reinterpret_cast<sockaddr*>(&address.storage), &address.length) != 0) return {};
    return address;
}

bool areSame(const std::optional<Address>& first, const std::optional<Address>& second) {
    return first && second && first->bytes() == second->bytes();
}

/// A connection that has yet to say who it is.
struct Caller {
    Descriptor socket;
    std::string heard;

    /// Reads what it has sent of its first `length` bytes. False once there is no more to wait for.
    bool listen(size_t length) {
        std::string more(length - heard.size(), '\0');
        const ssize_t count = ::recv(socket.number(), more.data(), more.size(), MSG_DONTWAIT);
        if (count > 0) heard.append(more, 0, static_cast<size_t>(count));
        return heard.size() < length && (count > 0 || (count < 0 && errno == EAGAIN));
    }
};

}  // namespace

Descriptor::Descriptor(int number, const char* what) : number_(number) {
    if (number < 0) failTo(what);
}

Descriptor::~Descriptor() {
    if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::copy() const {
    return {::fcntl(number_, F_DUPFD_CLOEXEC, 0), "copy a socket"};
}

Address Address::resolve(const std::string& host, int port) {
    const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int failure = ::getaddrinfo(host.c_str(), concat(port).c_str(), &wanted, &found); failure != 0)
        throw Error(concat("Cannot find the address ", inQuotes(host), ": ", ::gai_strerror(failure), "."));
    Address address{.length = found->ai_addrlen};
    std::memcpy(&address.storage, found->ai_addr, found->ai_addrlen);
    ::freeaddrinfo(found);
    return address;
}

std::optional<Address> Address::ownOf(int socket) {
    Address address;
    if (::getsockname(socket, reinterpret_cast<sockaddr*>(&address.storage), &address.length) != 0) return {};
    return address;
}

std::string Address::host() const {
    std::array<char, NI_MAXHOST> text{};
    ::getnameinfo(get(), length, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    return text.data();
}

int Address::port() const {
    std::array<char, NI_MAXSERV> text{};
    ::getnameinfo(get(), length, nullptr, 0, text.data(), text.size(), NI_NUMERICSERV);
    return static_cast<int>(parseInteger(text.data()).value_or(0));
}

Descriptor listenOn(const Address& address) {
    Descriptor listener = openSocket(address, SOCK_STREAM | SOCK_NONBLOCK);
    switchOn(listener.number(), SOL_SOCKET, SO_REUSEADDR);
    if (::bind(listener.number(), address.get(), address.length) != 0 ||
        ::listen(listener.number(), SOMAXCONN) != 0)
        failTo(concat("listen on ", address.host(), ", port ", address.port()));
    return listener;
}

Descriptor connectTo(const Address& address, std::chrono::seconds patience) {
    Descriptor socket = openSocket(address, SOCK_STREAM);
    const timeval limit{.tv_sec = patience.count()};
    ::setsockopt(socket.number(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    if (::connect(socket.number(), address.get(), address.length) != 0) {
        if (errno == EINPROGRESS) errno = ETIMEDOUT;
        failTo(concat("reach ", address.host(), ", port ", address.port()));
    }
    const timeval none{};
    ::setsockopt(socket.number(), SOL_SOCKET, SO_SNDTIMEO, &none, sizeof(none));
    switchOn(socket.number(), IPPROTO_TCP, TCP_NODELAY);
    return socket;
}

Address ownAddressTowards(const Address& other) {
    // Connecting a datagram socket sends nothing, and only looks up the route.
    const Descriptor probe = openSocket(other, SOCK_DGRAM);
    if (::connect(probe.number(), other.get(), other.length) != 0) failTo("reach " + other.host());
    return Address::ownOf(probe.number()).value_or(other);
}

Descriptor acceptOnly(const Descriptor& listener, size_t length,
                      const std::function<bool(int, std::string_view)>& isAwaited,
                      std::chrono::seconds patience) {
    // The awaited one speaks as soon as it connects, so those that have been silent longest make way.
    constexpr size_t mostCallers = 128;
    std::deque<Caller> callers;
    for (const auto end = std::chrono::steady_clock::now() + patience;
         std::chrono::steady_clock::now() < end;) {
        std::vector<pollfd> watched{{listener.number(), POLLIN, 0}};
        for (const Caller& caller : callers) watched.push_back({caller.socket.number(), POLLIN, 0});
        ::poll(watched.data(), watched.size(), 100);
        if (const int next = ::accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC); next >= 0)
            callers.push_back({{next, "accept a connection"}, ""});
        if (callers.size() > mostCallers) callers.pop_front();
        for (auto caller = callers.begin(); caller != callers.end();) {
            if (caller->listen(length)) {
                ++caller;
            } else if (caller->heard.size() == length && isAwaited(caller->socket.number(), caller->heard)) {
                switchOn(caller->socket.number(), IPPROTO_TCP, TCP_NODELAY);
                return std::move(caller->socket);
            } else {
                caller = callers.erase(caller);
            }
        }
    }
    throw Error("The connection that was waited for did not come.");
}

bool comesFromThisProcess(int socket) {
    return std::ranges::any_of(ownDescriptors(), [&](int own) {
        return areSame(Address::ownOf(own), peerOf(socket)) && areSame(peerOf(own), Address::ownOf(socket));
    });
}

std::vector<int> sealListenersOn(const std::string& host) {
    sock_filter dropAll = BPF_STMT(BPF_RET | BPF_K, 0);
    const sock_fprog filter{1, &dropAll};
    std::vector<int> ports;
    for (const int own : ownDescriptors()) {
        int listens = 0;
        socklen_t size = sizeof(listens);
        const std::optional<Address> address = Address::ownOf(own);
        if (!address || ::getsockopt(own, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0 || listens == 0 ||
            address->host() != host)
            continue;
        if (::setsockopt(own, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) != 0)
            failTo("close a port to other programs");
        ports.push_back(address->port());
    }
    return ports;
}

bool writeAll(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        ssize_t count = ::send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (count < 0 && errno == ENOTSOCK) count = ::write(descriptor, bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR) return false;
        bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(count, 0)));
    }
    return true;
}

bool awaitInput(int descriptor, std::chrono::milliseconds patience) {
    pollfd watched{descriptor, POLLIN, 0};
    int ready = 0;
    do {
        ready = ::poll(&watched, 1, static_cast<int>(patience.count()));
    } while (ready < 0 && errno == EINTR);
    return ready != 0;
}

}  // namespace layerlane::sockets
