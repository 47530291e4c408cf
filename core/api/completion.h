#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "core/api/api_error.h"
#include "core/api/completion_writer.h"
#include "core/api/http_server.h"
#include "core/generation/reply/reply_parser.h"

namespace layerlane {

/// A client's request for a completion, and the way to answer it. It must not outlive its server.
class Completion {
public:
    /// `headers` go into whatever response it gets.
    Completion(CompletionRequest request, std::shared_ptr<HttpExchange> exchange, HttpHeaders headers,
               const std::string& modelName);

    CompletionRequest& request() { return request_; }
    std::stop_token clientLeft() const { return exchange_->clientLeft(); }

    /// Says that the request will be answered. Gives the listeners that stream the answer, which are empty if
    /// the client wants it whole.
    ReplyParts begin();
    /// One of these two must end it. It can fail before or after it has begun.
    void finish(const Reply& reply);
    void fail(const ApiError& error);

private:
    void send(const Json& chunk) { exchange_->sendEvent(dumpJson(chunk)); }

    CompletionRequest request_;
    std::shared_ptr<HttpExchange> exchange_;
    HttpHeaders headers_;
    CompletionWriter writer_;
    bool isStreaming_ = false;
};

ServerResponse jsonResponse(int status, const Json& body, HttpHeaders headers);

}  // namespace layerlane
