#pragma once

#include <functional>
#include <string>

#include "core/engine/converse/responder.h"

namespace layerlane {

struct EndpointSettings {
    std::string address = "127.0.0.1";
    /// 0 takes any that is free.
    int port = 8080;
    /// If it is empty, one is made up.
    std::string key;
    /// What clients see as the model's name.
    std::string modelName;
};

/// Each may be empty. All are called on the thread that called serveEndpoint().
struct EndpointListeners {
    /// Once it accepts connections. `url` ends in /v1.
    std::function<void(const std::string& url, const std::string& key)> listening;
    /// Before each request's run. It gives that run's listeners.
    std::function<ReplyListeners()> began;
    /// After each run that reached its end.
    std::function<void(const Reply&)> answered;
};

/// Serves a placed model as OpenAI's API does, until `progress` stops it. The model runs on the calling
/// thread, for one request at a time. Throws InputError if the port cannot be had.
void serveEndpoint(Responder& responder, const EndpointSettings& settings, const EndpointListeners& listeners,
                   const Progress& progress);

}  // namespace layerlane
