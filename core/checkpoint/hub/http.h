#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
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
    /// The bytes wanted, as "100-199" or "100-"; empty for all.
    std::string range;
};

struct HttpResponse {
    long status = 0;
    /// By lower-case name. After redirects, these are the last answer's alone.
    std::map<std::string, std::string> headers;

    std::string header(const std::string& name) const {
        const auto found = headers.find(name);
        return found == headers.end() ? "" : found->second;
    }

    struct Extent {
        /// Where in the whole the body starts.
        int64_t first = 0;
        std::optional<int64_t> total;
    };
    /// Throws NetworkError if a partial answer does not say.
    Extent extent() const;
    /// How long the server asks to be left alone, if it says.
    std::optional<int64_t> secondsToWait() const;
    /// The address of a listing's next page; empty on the last.
    std::string nextPage() const;
};

/// Follows redirects, unless `suffices` says that one holds what is wanted in its own headers.
HttpResponse httpHead(const HttpRequest& request, const std::function<bool(const HttpResponse&)>& suffices);

/// Takes the next piece of a successful answer's body, and may throw. False ends the transfer early.
using HttpReceiver = std::function<bool(const HttpResponse& response, std::string_view piece)>;

/// Follows redirects.
HttpResponse httpGet(const HttpRequest& request, const HttpReceiver& receive);

/// Whether both are addresses, with the same scheme, host and port.
bool haveSameOrigin(const std::string& first, const std::string& second);

/// Percent-encodes everything but letters, digits and "-._~".
std::string encodeUrlSegment(std::string_view text);

}  // namespace layerlane
