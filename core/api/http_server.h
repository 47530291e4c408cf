#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "core/base/units.h"

namespace layerlane {

/// docs/endpoint.md states these.
struct HttpLimits {
    size_t headerBytes = 16 * kibibyte;
    size_t bodyBytes = 4 * mebibyte;
    size_t connections = 128;
    /// How long a client may take to send a request's header, to send its body, and to take one write.
    std::chrono::milliseconds patience = std::chrono::seconds(30);
    /// How long a stream of events may be silent before it gets a comment, which keeps clients waiting.
    std::chrono::milliseconds silence = std::chrono::seconds(10);
};

using HttpHeaders = std::map<std::string, std::string>;

struct ClientRequest {
    std::string method;
    /// Without any query.
    std::string path;
    /// The names are in lower case. The values of a name that is repeated are joined by commas.
    HttpHeaders headers;
    std::string body;

    /// Empty if it is absent.
    std::string header(const std::string& name) const {
        const auto found = headers.find(name);
        return found != headers.end() ? found->second : "";
    }
};

struct ServerResponse {
    int status = 200;
    HttpHeaders headers;
    std::string body;
};

/// The way back to the client of one request: either one response, or a stream of server-sent events. Any
/// thread may use it while the server exists, and nothing here waits for the client.
class HttpExchange {
public:
    HttpExchange() = default;
    virtual ~HttpExchange() = default;
    HttpExchange(const HttpExchange&) = delete;
    HttpExchange& operator=(const HttpExchange&) = delete;

    virtual void respond(ServerResponse response) = 0;

    virtual void beginEvents(HttpHeaders headers) = 0;
    /// `data` must be one line.
    virtual void sendEvent(const std::string& data) = 0;
    virtual void endEvents() = 0;

    /// It is stopped when the client leaves.
    virtual std::stop_token clientLeft() const = 0;
};

/// All are called on the server's own thread.
struct HttpHandlers {
    /// Sees a request before its body is read. If it gives a response, the body never is.
    std::function<std::optional<ServerResponse>(const ClientRequest&)> screen;
    std::function<void(const ClientRequest&, std::shared_ptr<HttpExchange>)> handle;
    /// The response to what is not HTTP, or is past a limit. The request is empty unless its header was read.
    std::function<ServerResponse(const ClientRequest&, int status, const std::string& message)> refuse;
};

/// Serves HTTP/1.1 on a thread of its own.
class HttpServer {
public:
    /// `address` is an IP address, or localhost. Port 0 takes any that is free. Throws InputError if it
    /// cannot listen there.
    HttpServer(const std::string& address, int port, const HttpLimits& limits = {});
    /// What has been sent has a moment to reach its clients.
    ~HttpServer();
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;

    /// Until this is called, clients wait.
    void start(HttpHandlers handlers);

    /// Where a client on this machine finds it, such as "http://127.0.0.1:8080".
    std::string url() const;
    /// Whether only this machine can reach it.
    bool isOnLoopback() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

enum class AddressKind : uint8_t { NotAnAddress, Loopback, Other };

/// Of an IPv4 or IPv6 address, without brackets.
AddressKind kindOfAddress(const std::string& text);

/// This computer's name; empty if it has none.
std::string ownHostName();

}  // namespace layerlane
