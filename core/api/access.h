#pragma once

#include <string>
#include <vector>

#include "core/api/http_server.h"

namespace layerlane {

/// Decides who may use the endpoint. Besides the key, it checks the headers that give away a web page which
/// has turned its visitor's browser against a local server.
class Access {
public:
    struct Settings {
        /// If it is empty, one is made up.
        std::string key;
        /// Whether the server listens only on this machine's loopback.
        bool isOnLoopback = true;
        /// Further names that the server goes by, such as "host.docker.internal".
        std::vector<std::string> hosts;
        /// The web pages that may use it, such as "http://localhost:3000".
        std::vector<std::string> origins;
    };

    /// Throws InputError for a key, a name or an origin that no request could have.
    explicit Access(Settings settings);

    const std::string& key() const { return settings_.key; }

    /// Throws ApiError if the request's Host or Origin is foreign.
    void checkSource(const ClientRequest& request) const;
    /// Throws ApiError unless the request has the key.
    void checkKey(const ClientRequest& request) const;
    /// What lets an allowed page read the response to its request; nothing for any other request.
    HttpHeaders headersFor(const ClientRequest& request) const;

private:
    bool isOwnName(const std::string& name) const;
    bool isAllowedOrigin(const std::string& origin) const;

    Settings settings_;
};

}  // namespace layerlane
