#pragma once

#include <sys/socket.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The few socket calls that it takes to hand Gloo a stream. All of them throw Error.
namespace layerlane::sockets {

/// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    /// `number` is what a system call returned. If that failed, this throws "Cannot <what>: <cause>."
    Descriptor(int number, const char* what);
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();

    int number() const { return number_; }
    Descriptor copy() const;

private:
    int number_ = -1;
};

struct Address {
    sockaddr_storage storage{};
    socklen_t length = sizeof(storage);

    static Address resolve(const std::string& host, int port);
    /// Nothing if `socket` is not one.
    static std::optional<Address> ownOf(int socket);

    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
    std::string_view bytes() const { return {reinterpret_cast<const char*>(&storage), length}; }
    std::string host() const;
    int port() const;
};

/// Port 0 takes any that is free.
Descriptor listenOn(const Address& address);
Descriptor connectTo(const Address& address, std::chrono::seconds patience);
/// The address by which this computer would reach that one.
Address ownAddressTowards(const Address& other);

/// Waits for the connection whose first `length` bytes satisfy `isAwaited`, and closes all others. Those that
/// say nothing do not hold it up, however many they are.
Descriptor acceptOnly(const Descriptor& listener, size_t length,
                      const std::function<bool(int socket, std::string_view first)>& isAwaited,
                      std::chrono::seconds patience);

/// Whether the other end of a connection is a socket of this very process.
bool comesFromThisProcess(int socket);
/// Makes this process's listeners on that IP address drop every packet from now on. Gives their ports.
std::vector<int> sealListenersOn(const std::string& host);

/// False if the other end has gone.
bool writeAll(int descriptor, std::string_view bytes);
/// Whether there is something to read, or the end, within that time.
bool awaitInput(int descriptor, std::chrono::milliseconds patience);

}  // namespace layerlane::sockets
