#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/link/processes.h"

namespace layerlane {

bool isPortFree(int port, const std::string& address) {
    namespace ip = boost::asio::ip;
    boost::system::error_code failure;
    const ip::address parsed = ip::make_address(address, failure);
    if (failure)
        throw InputError(concat(inQuotes(address), " is not an IP address. Give one like 127.0.0.1."));
    if (port < 1 || port > UINT16_MAX) throw InputError(concat(port, " is not a port. Give 1 to 65535."));
    const ip::tcp::endpoint endpoint(parsed, static_cast<uint16_t>(port));
    // A server may take a port whose last connections are still closing. Windows allows that unasked, and
    // would take the option to mean sharing a port that is in use.
#ifdef _WIN32
    constexpr bool reusesAddress = false;
#else
    constexpr bool reusesAddress = true;
#endif
    try {
        boost::asio::io_context context;
        return ip::tcp::acceptor(context, endpoint, reusesAddress).is_open();
    } catch (const boost::system::system_error&) {
        return false;
    }
}

}  // namespace layerlane
