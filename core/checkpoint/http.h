#pragma once

#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/base/error.h"

namespace layerlane {

/// No answer came: the host is unknown or unreachable, or the connection broke.
class NetworkError : public Error {
public:
    using Error::Error;
};

struct HttpRequest {
    std::string url;
    /// Sent to the URL's own host only, never along a redirect to another.
    std::string bearerToken;
    std::stop_token stop;
};

struct HttpResponse {
    long status = 0;
    /// By lower-case name. Along a chain of redirects the last value of each is kept.
    std::map<std::string, std::string> headers;

    std::string header(const std::string& name) const {
        const auto found = headers.find(name);
        return found == headers.end() ? "" : found->second;
    }
};

/// Follows redirects within the host only: the answer that points elsewhere is returned.
HttpResponse httpHead(const HttpRequest& request);

/// Follows redirects, and hands the body of a successful answer to `receive`, which may throw.
HttpResponse httpGet(const HttpRequest& request, const std::function<void(std::string_view)>& receive);

/// Percent-encodes everything but letters, digits and "-._~".
std::string encodeUrlSegment(std::string_view text);

}  // namespace layerlane
