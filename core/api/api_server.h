#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/api/access.h"
#include "core/api/completion.h"
#include "core/api/endpoint_settings.h"

namespace layerlane {

/// Speaks OpenAI's API on a thread of its own. It answers whatever needs no model, and queues the rest for
/// whoever calls next().
class ApiServer {
public:
    /// It has the port from now on. Throws InputError if it cannot, or if a setting is wrong.
    explicit ApiServer(EndpointSettings settings);
    /// Tells those who still wait that it is stopping.
    ~ApiServer();
    ApiServer(const ApiServer&) = delete;
    ApiServer& operator=(const ApiServer&) = delete;

    /// Until this is called, clients wait. `context` is the model's, in tokens.
    void start(int64_t context);

    /// It ends in /v1.
    std::string url() const { return http_->url() + "/v1"; }
    const std::string& key() const { return access_.key(); }
    bool isOnLoopback() const { return http_->isOnLoopback(); }

    /// Waits for the oldest request whose client is still there; null once `stop` is requested. Meanwhile it
    /// tells `refused`, which may be empty, of the requests that it has turned away.
    std::unique_ptr<Completion> next(const std::stop_token& stop,
                                     const std::function<void(const ApiError&)>& refused = {});

    /// What a client is told whose request is dropped for that reason.
    static ApiError stopping() { return {503, "The server is stopping."}; }

private:
    struct Waiting {
        std::unique_ptr<Completion> completion;
        size_t bodyBytes = 0;
    };

    void requireRoomToWait(size_t bodyBytes) const;
    std::optional<ServerResponse> screen(const ClientRequest& request);
    Json describeModel() const;
    void enqueue(const ClientRequest& request, const std::shared_ptr<HttpExchange>& exchange);
    ServerResponse refuse(const ClientRequest& request, const ApiError& error);

    EndpointSettings settings_;
    std::unique_ptr<HttpServer> http_;
    Access access_;
    int64_t started_ = 0;
    int64_t context_ = 0;

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<Waiting> waiting_;
    std::vector<ApiError> refusals_;
    bool isStopping_ = false;
};

}  // namespace layerlane
