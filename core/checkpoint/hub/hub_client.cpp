#include "core/checkpoint/hub/hub_client.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>

#include "core/base/json_view.h"
#include "core/base/log.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/checkpoint/hub/hub_cache.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

/// The Hub renews its quotas every five minutes.
constexpr int64_t longestWaitSeconds = 310;
constexpr int mostListingPages = 200;

std::string bareEtag(std::string etag) {
    if (etag.starts_with("W/")) etag.erase(0, 2);
    std::erase(etag, '"');
    return etag;
}

std::string encodeUrlPath(const std::string& name) {
    std::string path;
    for (const std::string& segment : split(name, '/'))
        path += segment.empty() ? "" : "/" + encodeUrlSegment(segment);
    return path;
}

bool saysEntryIsAbsent(const HttpResponse& response) {
    const std::string code = response.header("x-error-code");
    return response.status == 404 && (code.empty() || code == "EntryNotFound");
}

/// Such a redirect leads to a large file's bytes, whose own server knows neither its commit nor its checksum.
bool describesItsTarget(const HttpResponse& redirect) {
    return !redirect.header("x-linked-etag").empty() ||
           (!redirect.header("x-repo-commit").empty() && !redirect.header("etag").empty() &&
            !redirect.header("location").starts_with('/'));
}

}  // namespace

HubClient::HubClient(HubSettings settings, std::string id, std::string revision, std::stop_token stop)
    : settings_(std::move(settings)),
      id_(std::move(id)),
      revision_(std::move(revision)),
      stop_(std::move(stop)) {
    if (std::ranges::any_of(settings_.token, [](char c) { return c <= ' ' || c > '~'; })) {
        throw InputError(
            "The Hub token holds spaces, line breaks or other characters that no token has. "
            "Set HF_TOKEN, or the token file, to the token alone.");
    }
}

HubClient::FileFacts HubClient::FileFacts::from(const HttpResponse& response) {
    const std::string commit = response.header("x-repo-commit");
    if (saysEntryIsAbsent(response)) {
        if (!isHubHash(commit)) return {};
        return {.commit = commit, .isCertainlyAbsent = !response.header("x-error-code").empty()};
    }
    // A large file answers with a redirect, and describes its target in headers of its own.
    const std::string linkedEtag = response.header("x-linked-etag");
    FileFacts facts{commit, bareEtag(linkedEtag.empty() ? response.header("etag") : linkedEtag),
                    parseInteger(response.header("x-linked-size"))};
    if (!facts.size && response.status == 200) facts.size = response.extent().total;
    if (!isHubHash(facts.commit) || !isHubHash(facts.etag) || facts.size.value_or(0) < 0)
        throw NetworkError("the answer is not the Hub's");
    return facts;
}

HttpRequest HubClient::requestFor(const std::string& name) const {
    return {
        concat(settings_.endpoint, "/", id_, "/resolve/", encodeUrlSegment(revision_), encodeUrlPath(name)),
        settings_.token, stop_};
}

HubClient::FileFacts HubClient::describe(const std::string& name) const {
    try {
        return FileFacts::from(persist(name, [&] { return httpHead(requestFor(name), describesItsTarget); }));
    } catch (const NetworkError& error) {
        throw explained(error, name);
    }
}

std::optional<HttpResponse> HubClient::get(const std::string& name, const std::string& range,
                                           const HttpReceiver& receive) const {
    HttpRequest request = requestFor(name);
    request.range = range;
    HttpResponse response = persist(name, [&] { return httpGet(request, receive); });
    return saysEntryIsAbsent(response) ? std::nullopt : std::optional(std::move(response));
}

std::vector<std::string> HubClient::namesInListing(std::string_view page) {
    std::vector<std::string> names;
    try {
        JsonCensus::of(page).requireModest("The listing");
        const Json listing = parseJson(page, "The listing");
        for (const JsonView& entry : JsonView(listing, "The listing").elements()) {
            if (entry["type"].text() == "file" && staysInsideFolder(entry["path"].text()))
                names.push_back(entry["path"].text());
        }
    } catch (const InputError&) {
        throw NetworkError("the answer is not the Hub's");
    }
    return names;
}

std::vector<std::string> HubClient::list(const std::string& subfolder) const try {
    HttpRequest request{concat(settings_.endpoint, "/api/models/", id_, "/tree/", encodeUrlSegment(revision_),
                               encodeUrlPath(subfolder), "?recursive=true"),
                        settings_.token, stop_};
    std::vector<std::string> names;
    for (int pages = 0; !request.url.empty(); ++pages) {
        // The token goes wherever this leads.
        if (pages == mostListingPages || !haveSameOrigin(request.url, settings_.endpoint))
            throw NetworkError("its pages do not end, or lead to another host");
        std::string page;
        const HttpResponse response = persist("file list", [&] {
            return httpGet(request, [&](const HttpResponse&, std::string_view piece) {
                return std::ssize(page += piece) < checkpoint_limit::configBytes;
            });
        });
        if (saysEntryIsAbsent(response)) break;
        for (std::string& name : namesInListing(page)) {
            if (name.starts_with(subfolder)) names.push_back(std::move(name));
        }
        request.url = response.nextPage();
    }
    std::ranges::sort(names);
    return names;
} catch (const NetworkError& error) {
    throw explained(error, "the file list");
}

HttpResponse HubClient::persist(const std::string& name, const std::function<HttpResponse()>& ask) const {
    constexpr std::array<long, 6> passingFaults{408, 429, 500, 502, 503, 504};
    constexpr long pastTheEnd = 416;
    for (int attempt = 1;; ++attempt) {
        HttpResponse response = ask();
        if (response.status < 400 || response.status == pastTheEnd || saysEntryIsAbsent(response))
            return response;
        const int64_t seconds = response.secondsToWait().value_or(0);
        if (std::ranges::count(passingFaults, response.status) == 0 || attempt == attempts ||
            seconds > longestWaitSeconds)
            refuse(name, response);
        if (seconds > 0) {
            warn(
                concat("The Hub asks for a pause of ", seconds, " s (HTTP ", response.status, "). Waiting."));
            sleep(std::chrono::seconds(seconds));
        }
        pauseBefore(attempt);
    }
}

void HubClient::pauseBefore(int attempt) const {
    if (attempt > 0) sleep(settings_.retryDelay * (1 << (attempt - 1)));
}

void HubClient::sleep(std::chrono::milliseconds time) const {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop_, time, [] { return false; });
    if (stop_.stop_requested()) throw Cancelled();
}

NetworkError HubClient::explained(const NetworkError& error, const std::string& name) const {
    return NetworkError{concat(
        "Cannot download ", name, " of ", inQuotes(id_), " from ", settings_.endpoint, ": ", error.what(),
        isHubHash(revision_) ? ". Check the connection and try again."
                             : ". If you meant a folder, check its path; else check the connection.")};
}

std::string HubClient::adviceOnSendingToken() const {
    return settings_.withholdsToken ? "unset HF_HUB_DISABLE_IMPLICIT_TOKEN and set HF_TOKEN" : "set HF_TOKEN";
}

void HubClient::refuse(const std::string& name, const HttpResponse& response) const {
    const std::string code = response.header("x-error-code");
    if (code == "GatedRepo") {
        throw InputError(concat(inQuotes(id_), " is gated. Accept its terms at ", settings_.endpoint, "/",
                                id_, ", and ", adviceOnSendingToken(), " to a token of that account."));
    }
    if (code == "RevisionNotFound") {
        throw InputError(
            concat("The Hub has no revision ", inQuotes(revision_), " of ", inQuotes(id_),
                   ". Check it; if it is one that was cached, --refresh fetches the current one."));
    }
    if (response.status == 429) {
        const auto seconds = response.secondsToWait();
        throw ServerFault(concat(
            "the rate limit is reached (HTTP 429). Wait ", seconds ? concat(*seconds, " s") : "some minutes",
            settings_.token.empty() ? concat(", or ", adviceOnSendingToken(), " for a higher limit") : ""));
    }
    if (response.status == 401 || response.status == 403 || response.status == 404) {
        throw InputError(concat(inQuotes(id_), " is not a folder here, and the Hub does not offer its ", name,
                                " (HTTP ", response.status, "). Check the spelling; for a private model, ",
                                settings_.token.empty() ? adviceOnSendingToken() + "."
                                                        : "check that your token is valid and may read it."));
    }
    throw ServerFault(concat("HTTP ", response.status));
}

}  // namespace layerlane
