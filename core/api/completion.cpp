#include "core/api/completion.h"

#include <ctime>

namespace layerlane {

Completion::Completion(CompletionRequest request, std::shared_ptr<HttpExchange> exchange, HttpHeaders headers,
                       const std::string& modelName)
    : request_(std::move(request)),
      exchange_(std::move(exchange)),
      headers_(std::move(headers)),
      writer_(request_, modelName, std::time(nullptr)) {}

ReplyParts Completion::begin() {
    if (!request_.streams) return {};
    isStreaming_ = true;
    exchange_->beginEvents(headers_);
    for (const Json& chunk : writer_.opening()) send(chunk);
    return {[this](const std::string& text) { send(writer_.content(text)); },
            [this](const std::string& text) { send(writer_.reasoning(text)); },
            [this](const ToolCall& call) { send(writer_.toolCall(call)); }};
}

void Completion::finish(const Reply& reply) {
    if (!isStreaming_) {
        exchange_->respond(jsonResponse(200, writer_.whole(reply), headers_));
        return;
    }
    for (const Json& chunk : writer_.closing(reply)) send(chunk);
    exchange_->sendEvent("[DONE]");
    exchange_->endEvents();
}

void Completion::fail(const ApiError& error) {
    if (!isStreaming_) {
        exchange_->respond(jsonResponse(error.status(), error.toJson(), headers_));
        return;
    }
    send(error.toJson());
    exchange_->endEvents();
}

ServerResponse jsonResponse(int status, const Json& body, HttpHeaders headers) {
    headers["Content-Type"] = "application/json";
    if (status == 401) headers["WWW-Authenticate"] = "Bearer";
    if (status == 429 || status == 503) headers["Retry-After"] = "1";
    return {status, std::move(headers), dumpJson(body)};
}

}  // namespace layerlane
