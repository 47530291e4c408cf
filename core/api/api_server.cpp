#include "core/api/api_server.h"

#include <charconv>
#include <ctime>
#include <utility>

#include "core/base/log.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

constexpr std::string_view modelsPath = "/v1/models";
constexpr std::string_view chatPath = "/v1/chat/completions";
constexpr std::string_view textPath = "/v1/completions";

/// More than these are not worth telling of, while the model is busy with one request.
constexpr size_t mostRefusalsKept = 64;
/// A request up to this size is never crowded out by large ones.
constexpr size_t usualBodyBytes = 256 * kibibyte;

std::string withoutPercentEscapes(std::string_view text) {
    std::string plain;
    while (!text.empty()) {
        unsigned char byte = 0;
        const bool isEscape = text.size() >= 3 && text.front() == '%' &&
                              std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
        plain += isEscape ? static_cast<char>(byte) : text.front();
        text.remove_prefix(isEscape ? 3 : 1);
    }
    return plain;
}

void requireMethod(const ClientRequest& request, const char* method) {
    if (request.method != method)
        throw ApiError(405, concat(inQuotes(request.path), " takes only ", method, "."),
                       "method_not_allowed");
}

}  // namespace

ApiServer::ApiServer(EndpointSettings settings)
    : settings_(std::move(settings)),
      http_(std::make_unique<HttpServer>(settings_.address, settings_.port, settings_.limits)),
      access_({settings_.key, http_->isOnLoopback(), settings_.hosts, settings_.origins}) {}

ApiServer::~ApiServer() {
    try {
        const std::lock_guard lock(mutex_);
        isStopping_ = true;
        for (const Waiting& entry : std::exchange(waiting_, {})) entry.completion->fail(stopping());
    } catch (const std::exception& error) {
        warn(error.what());
    }
    // Its thread uses the other members.
    http_.reset();
}

void ApiServer::start(int64_t context) {
    context_ = context;
    started_ = std::time(nullptr);
    http_->start({std::bind_front(&ApiServer::screen, this), std::bind_front(&ApiServer::enqueue, this),
                  [this](const ClientRequest& request, int status, const std::string& message) {
                      return refuse(request, {status, message});
                  }});
}

std::optional<ServerResponse> ApiServer::screen(const ClientRequest& request) {
    try {
        access_.checkSource(request);
        const HttpHeaders headers = access_.headersFor(request);
        // A browser asks first whether its page may, and does not send the key for that.
        if (request.method == "OPTIONS" && !headers.empty()) return ServerResponse{200, headers};
        access_.checkKey(request);
        const std::string& path = request.path;
        if (path == chatPath || path == textPath) {
            requireMethod(request, "POST");
            return std::nullopt;
        }
        if (path != modelsPath && !path.starts_with(concat(modelsPath, "/")))
            throw ApiError(404,
                           concat(inQuotes(path), " is not served. These are: ", modelsPath, ", ", chatPath,
                                  " and ", textPath, "."),
                           "unknown_url");
        requireMethod(request, "GET");
        if (path == modelsPath)
            return jsonResponse(200, {{"object", "list"}, {"data", Json::array({describeModel()})}}, headers);
        if (withoutPercentEscapes(path.substr(modelsPath.size() + 1)) != settings_.modelName)
            throw ApiError(404, concat("The only model here is ", inQuotes(settings_.modelName), "."),
                           "model_not_found", "model");
        return jsonResponse(200, describeModel(), headers);
    } catch (const ApiError& error) {
        return refuse(request, error);
    }
}

Json ApiServer::describeModel() const {
    return {{"id", settings_.modelName},
            {"object", "model"},
            {"created", started_},
            {"owned_by", "layerlane"},
            {"max_model_len", context_}};
}

void ApiServer::requireRoomToWait(size_t bodyBytes) const {
    size_t bytes = bodyBytes;
    for (const Waiting& entry : waiting_) bytes += entry.bodyBytes;
    const bool isTooLarge = bodyBytes > usualBodyBytes && bytes > settings_.mostWaitingBytes;
    if (isTooLarge || waiting_.size() >= settings_.mostWaiting)
        throw ApiError(429, concat(waiting_.size(), " requests are waiting already. Try again later."),
                       "queue_full");
}

void ApiServer::enqueue(const ClientRequest& request, const std::shared_ptr<HttpExchange>& exchange) {
    using Kind = CompletionRequest::Kind;
    try {
        auto completion = std::make_unique<Completion>(
            CompletionRequest::parse(request.path == chatPath ? Kind::Chat : Kind::Text, request.body),
            exchange, access_.headersFor(request), settings_.modelName);
        const std::lock_guard lock(mutex_);
        if (isStopping_) throw stopping();
        std::erase_if(waiting_,
                      [](const auto& other) { return other.completion->clientLeft().stop_requested(); });
        requireRoomToWait(request.body.size());
        waiting_.push_back({std::move(completion), request.body.size()});
        changed_.notify_one();
    } catch (const std::exception& error) {
        exchange->respond(refuse(request, ApiError::from(error)));
    }
}

ServerResponse ApiServer::refuse(const ClientRequest& request, const ApiError& error) {
    const std::lock_guard lock(mutex_);
    if (refusals_.size() < mostRefusalsKept) refusals_.push_back(error);
    changed_.notify_one();
    HttpHeaders headers = access_.headersFor(request);
    if (error.status() == 405) headers["Allow"] = request.path.starts_with(modelsPath) ? "GET" : "POST";
    return jsonResponse(error.status(), error.toJson(), std::move(headers));
}

std::unique_ptr<Completion> ApiServer::next(const std::stop_token& stop,
                                            const std::function<void(const ApiError&)>& refused) {
    while (true) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, stop, [this] { return !waiting_.empty() || !refusals_.empty(); });
        if (stop.stop_requested()) return nullptr;
        const std::vector<ApiError> refusals = std::exchange(refusals_, {});
        std::unique_ptr<Completion> oldest;
        if (!waiting_.empty()) {
            oldest = std::move(waiting_.front().completion);
            waiting_.pop_front();
        }
        lock.unlock();
        for (const ApiError& error : refusals) {
            if (refused) refused(error);
        }
        if (oldest && !oldest->clientLeft().stop_requested()) return oldest;
    }
}

}  // namespace layerlane
