#pragma once

#include <functional>
#include <string>

#include "core/api/api_server.h"
#include "core/engine/converse/responder.h"

namespace layerlane {

/// What the user chose for all requests.
struct TurnDefaults {
    /// For what a request leaves out.
    SamplingChoices sampling;
    /// No answer is longer, whatever its request asks for.
    std::optional<int64_t> maxNewTokens;
};

/// Each may be empty. All are called on the thread that called serveEndpoint().
struct EndpointListeners {
    /// Once it accepts connections. `url` ends in /v1.
    std::function<void(const std::string& url, const std::string& key)> listening;
    /// Before each request's run. It gives that run's listeners.
    std::function<ReplyListeners()> began;
    /// After each run that reached its end.
    std::function<void(const Reply&)> answered;
    /// A sentence on each other request: why it was refused, or failed, or was left unfinished.
    std::function<void(const std::string&)> unanswered;
};

/// Serves a placed model as OpenAI's API does, until `progress` stops it. The model runs on the calling
/// thread, for one request at a time. Make `server` before placing the model, so that a fault in its settings
/// is found at once.
void serveEndpoint(Responder& responder, ApiServer& server, const TurnDefaults& defaults,
                   const EndpointListeners& listeners, const Progress& progress);

}  // namespace layerlane
