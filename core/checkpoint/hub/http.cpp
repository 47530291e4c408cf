#include "core/checkpoint/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>

#include "core/base/platform/system.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

constexpr long mostRedirects = 10;
constexpr long connectSeconds = 15;
constexpr long stallSeconds = 120;

class Transfer {
public:
    explicit Transfer(const HttpRequest& request) : stop_(request.stop) {
        static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
        if (initialised == CURLE_OK) curl_.reset(curl_easy_init());
        if (!curl_) throw Error("libcurl could not start.");
        set(CURLOPT_URL, request.url.c_str());
        set(CURLOPT_PROTOCOLS_STR, "http,https");
        set(CURLOPT_FOLLOWLOCATION, 1L);
        set(CURLOPT_MAXREDIRS, mostRedirects);
        set(CURLOPT_USERAGENT, "layerlane/" LAYERLANE_VERSION);
        set(CURLOPT_ACCEPT_ENCODING, "identity");
        set(CURLOPT_NOSIGNAL, 1L);
        set(CURLOPT_CONNECTTIMEOUT, connectSeconds);
        set(CURLOPT_LOW_SPEED_LIMIT, 1L);
        set(CURLOPT_LOW_SPEED_TIME, stallSeconds);
        set(CURLOPT_ERRORBUFFER, errorText_.data());
        set(CURLOPT_HEADERFUNCTION, &Transfer::onHeader);
        set(CURLOPT_HEADERDATA, this);
        set(CURLOPT_XFERINFOFUNCTION, &Transfer::onProgress);
        set(CURLOPT_XFERINFODATA, this);
        set(CURLOPT_NOPROGRESS, 0L);
        if (const auto bundle = environmentVariable("SSL_CERT_FILE")) set(CURLOPT_CAINFO, bundle->c_str());
        if (!request.range.empty()) set(CURLOPT_RANGE, request.range.c_str());
        if (!request.bearerToken.empty()) {
            set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
            set(CURLOPT_XOAUTH2_BEARER, request.bearerToken.c_str());
        }
    }

    HttpResponse head(const std::function<bool(const HttpResponse&)>& suffices) {
        suffices_ = suffices;
        set(CURLOPT_NOBODY, 1L);
        return perform();
    }

    HttpResponse get(const HttpReceiver& receive) {
        receive_ = receive;
        set(CURLOPT_WRITEFUNCTION, &Transfer::onBody);
        set(CURLOPT_WRITEDATA, this);
        return perform();
    }

private:
    template <typename Setting>
    void set(CURLoption option, Setting setting) {
        curl_easy_setopt(curl_.get(), option, setting);
    }

    HttpResponse perform() {
        const CURLcode result = curl_easy_perform(curl_.get());
        if (failure_) std::rethrow_exception(failure_);
        if (stop_.stop_requested()) throw Cancelled();
        if (result != CURLE_OK && !hasEnough_) {
            throw NetworkError(errorText_.front() != '\0' ? errorText_.data() : curl_easy_strerror(result));
        }
        return response_;
    }

    /// Keeps the status and headers of the answer that has just arrived, in place of a redirect's before it.
    void takeHeaders() {
        response_ = {};
        curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &response_.status);
        constexpr int latestRequest = -1;
        curl_header* header = nullptr;
        while ((header = curl_easy_nextheader(curl_.get(), CURLH_HEADER, latestRequest, header)) != nullptr)
            response_.headers[lowered(header->name)] = trimmed(header->value);
    }

    /// The result for a callback that was given `length` bytes. The transfer ends if `isEnough` says so or
    /// throws, since an exception must not cross libcurl's C frames.
    template <typename Step>
    size_t goOnUnless(size_t length, const Step& isEnough) {
        try {
            hasEnough_ = isEnough();
            return hasEnough_ ? 0 : length;
        } catch (...) {
            failure_ = std::current_exception();
            return 0;
        }
    }

    static size_t onHeader(char* data, size_t /*one*/, size_t length, Transfer* self) {
        return self->goOnUnless(length, [&] {
            const bool endsHeaders = trimmed({data, length}).empty();
            if (!endsHeaders) return false;
            self->takeHeaders();
            return self->response_.status / 100 == 3 && self->suffices_ && self->suffices_(self->response_);
        });
    }

    static size_t onBody(char* data, size_t /*one*/, size_t length, Transfer* self) {
        return self->goOnUnless(length, [&] {
            const long status = self->response_.status;
            return (status == 200 || status == 206) && !self->receive_(self->response_, {data, length});
        });
    }

    static int onProgress(Transfer* self, curl_off_t /*total*/, curl_off_t /*done*/, curl_off_t /*sendTotal*/,
                          curl_off_t /*sent*/) {
        return self->stop_.stop_requested() ? 1 : 0;
    }

    std::array<char, CURL_ERROR_SIZE> errorText_{};
    std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{nullptr, &curl_easy_cleanup};
    std::stop_token stop_;
    std::function<bool(const HttpResponse&)> suffices_;
    HttpReceiver receive_;
    bool hasEnough_ = false;
    std::exception_ptr failure_;
    HttpResponse response_;
};

/// The number that follows `label`.
std::optional<int64_t> numberAfter(std::string_view text, std::string_view label) {
    const size_t start = text.find(label);
    if (start == std::string_view::npos) return std::nullopt;
    text.remove_prefix(start + label.size());
    return parseInteger(text.substr(0, text.find_first_not_of("0123456789")));
}

/// The scheme, host and port that libcurl would connect to. Empty if it cannot read the address.
std::string originOf(const std::string& url) {
    const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), &curl_url_cleanup);
    if (!parsed || curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) != CURLUE_OK)
        return "";
    std::string origin;
    for (const CURLUPart part : {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
        char* text = nullptr;
        if (curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return "";
        const std::unique_ptr<char, decltype(&curl_free)> owned(text, &curl_free);
        origin += lowered(text) + " ";
    }
    return origin;
}

}  // namespace

HttpResponse::Extent HttpResponse::extent() const {
    if (status == 200) return {0, numberAfter(header("content-length"), "")};
    const std::string range = header("content-range");
    const auto first = numberAfter(range, "bytes ");
    if (!first) throw NetworkError("a partial answer does not say which part it is");
    return {*first, numberAfter(range, "/")};
}

std::optional<int64_t> HttpResponse::secondsToWait() const {
    // RateLimit comes with every answer, and tells when the quota is next renewed.
    const auto seconds = status == 429 ? numberAfter(header("ratelimit"), "t=") : std::nullopt;
    return seconds ? seconds : parseInteger(header("retry-after"));
}

std::string HttpResponse::nextPage() const {
    const std::string links = header("link");
    const size_t relation = links.find("rel=\"next\"");
    const size_t end = relation == std::string::npos ? relation : links.rfind('>', relation);
    const size_t start = end == std::string::npos ? end : links.rfind('<', end);
    return start == std::string::npos ? "" : links.substr(start + 1, end - start - 1);
}

bool haveSameOrigin(const std::string& first, const std::string& second) {
    const std::string origin = originOf(first);
    return !origin.empty() && origin == originOf(second);
}

HttpResponse httpHead(const HttpRequest& request, const std::function<bool(const HttpResponse&)>& suffices) {
    return Transfer(request).head(suffices);
}

HttpResponse httpGet(const HttpRequest& request, const HttpReceiver& receive) {
    return Transfer(request).get(receive);
}

std::string encodeUrlSegment(std::string_view text) {
    const std::string copy(text);
    const std::unique_ptr<char, decltype(&curl_free)> encoded(
        curl_easy_escape(nullptr, copy.c_str(), static_cast<int>(copy.size())), &curl_free);
    if (!encoded) throw std::bad_alloc();
    return encoded.get();
}

}  // namespace layerlane
