#include "tests/support/fake_hub.h"

#include <QCryptographicHash>
#include <QRegularExpression>
#include <QTcpSocket>

#include "core/base/platform/file.h"
#include "tests/support/testing.h"

namespace layerlane::test {
namespace {

QByteArray httpAnswer(const QByteArray& head, qsizetype length = 0) {
    return "HTTP/1.1 " + head + "\r\nConnection: close\r\nContent-Length: " + QByteArray::number(length) +
           "\r\n\r\n";
}

bool isKeptInStorage(const QByteArray& name) {
    return !name.endsWith(".json");
}

}  // namespace

FakeHub::FakeHub() {
    qputenv("no_proxy", "127.0.0.1");
    for (QTcpServer* server : {&hub_, &storage_}) {
        server->listen(QHostAddress::LocalHost);
        QObject::connect(server, &QTcpServer::newConnection, server, [this, server] {
            QTcpSocket* socket = server->nextPendingConnection();
            QObject::connect(socket, &QTcpSocket::readyRead, socket, [this, server, socket] {
                if (!socket->peek(10000).contains("\r\n\r\n")) return;
                socket->write(answer(socket->readAll(), server == &storage_));
                socket->disconnectFromHost();
            });
        });
    }
    nextPageHost = endpoint();
}

QByteArray FakeHub::urlOf(const QTcpServer& server) {
    return "http://127.0.0.1:" + QByteArray::number(server.serverPort());
}

QByteArray FakeHub::etagOf(const QByteArray& name, const QByteArray& body) {
    if (isKeptInStorage(name)) return QCryptographicHash::hash(body, QCryptographicHash::Sha256).toHex();
    const QByteArray blob = "blob " + QByteArray::number(body.size()) + '\0' + body;
    return QCryptographicHash::hash(blob, QCryptographicHash::Sha1).toHex();
}

void FakeHub::addFolder(const std::filesystem::path& folder) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
        if (!entry.is_regular_file()) continue;
        files[QByteArray::fromStdString(utf8(entry.path().lexically_relative(folder).generic_u8string()))] =
            QByteArray::fromStdString(bytesOfFile(entry.path()));
    }
}

QByteArray FakeHub::answer(const QByteArray& request, bool isStorage) {
    (isStorage ? storageRequests : hubRequests) << request;
    if (!nextRefusals.isEmpty()) return httpAnswer(nextRefusals.takeFirst());
    if (!refusal.isEmpty()) return httpAnswer(refusal);
    const QByteArray path = request.split(' ').at(1);
    if (path.startsWith("/api/")) return listing(path);
    // After /owner/name/resolve/revision/, or after /cached/.
    const bool resolves = path.contains("/resolve/");
    const QByteArray encoded = path.split('/').mid(resolves ? 5 : 2).join('/');
    const auto file = files.find(QByteArray::fromPercentEncoding(encoded));
    if (file == files.end()) return httpAnswer("404 No\r\nX-Error-Code: EntryNotFound" + commitHeader());
    const auto& [name, body] = *file;
    if (!resolves) return content(request, name, isStorage);
    if (!isKeptInStorage(name)) return httpAnswer("307 Moved\r\nLocation: /cached/" + encoded);
    return httpAnswer("302 Found" + commitHeader() + "\r\nETag: \"f00\"\r\nX-Linked-Etag: \"" +
                      etagOf(name, body) + "\"\r\nX-Linked-Size: " + QByteArray::number(body.size()) +
                      "\r\nLocation: " + urlOf(storesWeightsItself ? hub_ : storage_) + "/cached/" + encoded);
}

/// In two pages, of which the first has one file.
QByteArray FakeHub::listing(const QByteArray& path) const {
    const bool isFirst = !path.contains("cursor");
    QByteArrayList entries{R"({"type": "directory", "path": "folder"})"};
    for (const auto& [name, body] : files) {
        if (isFirst == (name == files.begin()->first))
            entries << R"({"type": "file", "path": ")" + name + "\"}";
    }
    const QByteArray page = "[" + entries.join(',') + "]";
    const QByteArray link =
        "\r\nLink: <" + QByteArray::fromStdString(nextPageHost) + path + "&cursor=1>; rel=\"next\"";
    return httpAnswer("200 OK" + (isFirst ? link : QByteArray()), page.size()) + page;
}

QByteArray FakeHub::content(const QByteArray& request, const QByteArray& name, bool isStorage) {
    QByteArray body = files.at(name);
    QByteArray head = "200 OK";
    const auto range =
        QRegularExpression("Range: bytes=([0-9]+)-([0-9]*)").match(QString::fromLatin1(request));
    if (range.hasMatch() && servesRanges) {
        const qsizetype first = range.captured(1).toLongLong();
        const qsizetype last = std::min(
            range.captured(2).isEmpty() ? body.size() : range.captured(2).toLongLong(), body.size() - 1);
        if (first > last) return httpAnswer("416 No");
        head = QString("206 Part\r\nContent-Range: bytes %1-%2/%3")
                   .arg(first)
                   .arg(last)
                   .arg(body.size())
                   .toLatin1();
        body = body.mid(first, last - first + 1);
    }
    // Storage knows nothing of commits, and has tags of its own.
    head += isKeptInStorage(name) ? QByteArray("\r\nETag: \"part-1\"")
                                  : commitHeader() + "\r\nETag: W/\"" + etagOf(name, files.at(name)) + "\"";
    head = httpAnswer(head, body.size());
    if (request.startsWith("HEAD")) return head;
    if (isStorage) {
        spoil(body);
        weightBytesSent += body.size();
    }
    return head + body;
}

}  // namespace layerlane::test
