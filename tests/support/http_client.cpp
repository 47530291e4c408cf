#include "tests/support/http_client.h"

#include <QUrl>

#include "core/base/strings.h"

namespace layerlane::test {

std::vector<std::string> HttpClient::Response::events() const {
    std::vector<std::string> data;
    for (const std::string& line : split(body, '\n')) {
        if (line.starts_with("data: ")) data.push_back(line.substr(6));
    }
    return data;
}

HttpClient::HttpClient(const std::string& url) {
    socket_.connectToHost(QHostAddress::LocalHost,
                          static_cast<quint16>(QUrl(QString::fromStdString(url)).port()));
    socket_.waitForConnected(-1);
}

std::string HttpClient::request(const std::string& methodAndPath, const std::string& body,
                                std::map<std::string, std::string> headers) {
    headers.insert({{"Host", "localhost:1"},
                    {"Authorization", "Bearer " + testKey},
                    {"Content-Length", concat(body.size())}});
    std::string text = methodAndPath + " HTTP/1.1\r\n";
    for (const auto& [name, value] : headers) text += value.empty() ? "" : concat(name, ": ", value, "\r\n");
    return concat(text, "\r\n", body);
}

HttpClient& HttpClient::send(const std::string& bytes) {
    socket_.write(bytes.data(), std::ssize(bytes));
    while (socket_.bytesToWrite() > 0 && socket_.waitForBytesWritten(-1)) {
    }
    return *this;
}

bool HttpClient::readMore() {
    if (socket_.bytesAvailable() == 0 && !socket_.waitForReadyRead(-1)) return false;
    received_ += socket_.readAll().toStdString();
    return true;
}

bool HttpClient::awaits(const std::string& text) {
    while (received_.find(text) == std::string::npos) {
        if (!readMore()) return false;
    }
    return true;
}

std::string HttpClient::take(size_t bytes) {
    while (received_.size() < bytes && readMore()) {
    }
    std::string taken = received_.substr(0, bytes);
    received_.erase(0, bytes);
    return taken;
}

std::string HttpClient::takeThrough(const std::string& end) {
    return awaits(end) ? take(received_.find(end) + end.size()) : "";
}

HttpClient::Response HttpClient::receive() {
    Response response{.head = lowered(takeThrough("\r\n\r\n"))};
    if (response.head.empty()) return response;
    response.status = std::stoi(response.head.substr(9));
    if (response.status == 100) return response;
    const std::string lengthHeader = "content-length: ";
    if (const size_t at = response.head.find(lengthHeader); at != std::string::npos) {
        response.body = take(std::stoul(response.head.substr(at + lengthHeader.size())));
    } else if (response.head.find("transfer-encoding: chunked") == std::string::npos) {
        response.body = take(std::string::npos);
    } else {
        for (size_t size = 1; size > 0; take(2)) {
            size = std::stoul(takeThrough("\r\n"), nullptr, 16);
            response.body += take(size);
        }
    }
    return response;
}

}  // namespace layerlane::test
