#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint/hub/http.h"
#include "core/checkpoint/hub/hub_settings.h"

namespace layerlane {

/// The server answers, but goes on failing: asking again at once is no use.
class ServerFault : public NetworkError {
public:
    using NetworkError::NetworkError;
};

/// Asks the Hub about one revision of one repository. Waits out rate limits and passing faults, and puts
/// refusals into words. May be used on several threads at once.
class HubClient {
public:
    static constexpr int attempts = 5;

    HubClient(HubSettings settings, std::string id, std::string revision, std::stop_token stop);

    const std::string& id() const { return id_; }

    struct FileFacts {
        /// May be empty for a file that is absent.
        std::string commit;
        /// Empty if there is no such file.
        std::string etag;
        std::optional<int64_t> size;
        /// Whether the Hub itself says that the commit lacks the file. Any proxy may answer a bare 404.
        bool isCertainlyAbsent = false;

        /// Throws NetworkError unless it is an answer of the Hub's.
        static FileFacts from(const HttpResponse& response);
    };
    FileFacts describe(const std::string& name) const;

    /// Nothing if there is no such file.
    std::optional<HttpResponse> get(const std::string& name, const std::string& range,
                                    const HttpReceiver& receive) const;

    /// The files below a folder, however deep.
    std::vector<std::string> list(const std::string& subfolder) const;
    /// Those that one page of a listing names.
    static std::vector<std::string> namesInListing(std::string_view page);

    /// Sleeps before the attempt of that number, counted from 0. Throws Cancelled when stopped.
    void pauseBefore(int attempt) const;
    /// The error, with what was being fetched and what to do.
    NetworkError explained(const NetworkError& error, const std::string& name) const;

private:
    HttpRequest requestFor(const std::string& name) const;
    /// Gives a success, a redirect, or the answer that an entry is absent.
    HttpResponse persist(const std::string& name, const std::function<HttpResponse()>& ask) const;
    /// What to do so that a token is sent, as the end of a sentence.
    std::string adviceOnSendingToken() const;
    void sleep(std::chrono::milliseconds time) const;
    [[noreturn]] void refuse(const std::string& name, const HttpResponse& response) const;

    HubSettings settings_;
    std::string id_;
    std::string revision_;
    std::stop_token stop_;
};

}  // namespace layerlane
