#pragma once

#include <QTcpSocket>

#include <map>
#include <string>
#include <vector>

#include "core/base/json.h"

namespace layerlane::test {

/// One connection to a server on loopback, which sends whatever bytes it is given.
class HttpClient {
public:
    struct Response {
        /// 0 if the server closed the connection without one.
        int status = 0;
        /// In lower case.
        std::string head;
        std::string body;

        Json json() const { return parseJson(body, body); }
        /// The data of each server-sent event.
        std::vector<std::string> events() const;
    };

    explicit HttpClient(const std::string& url);

    /// A request for that path, such as "POST /v1/completions". A header whose value is empty is left out.
    static std::string request(const std::string& methodAndPath, const std::string& body = "",
                               std::map<std::string, std::string> headers = {});

    HttpClient& send(const std::string& bytes);
    Response receive();
    /// Whether that text comes before the server closes the connection. It takes nothing from the response.
    bool awaits(const std::string& text);

private:
    bool readMore();
    std::string take(size_t bytes);
    std::string takeThrough(const std::string& end);

    QTcpSocket socket_;
    std::string received_;
};

/// What request() sends unless told otherwise.
inline const std::string testKey = "key-of-the-tests";

}  // namespace layerlane::test
