#pragma once

#include <QByteArrayList>
#include <QCoreApplication>
#include <QTcpServer>

#include <filesystem>
#include <functional>
#include <future>
#include <map>

namespace layerlane::test {

/// Answers on loopback as the Hub does: weights redirect to a second server, and small files to another path.
class FakeHub {
public:
    static constexpr const char* commit = "0123456789abcdef0123456789abcdef01234567";

    FakeHub();

    std::string endpoint() const { return urlOf(hub_).toStdString(); }
    std::string storageEndpoint() const { return urlOf(storage_).toStdString(); }
    /// SHA-256 for weights, and Git's hash for the rest.
    static QByteArray etagOf(const QByteArray& name, const QByteArray& body);
    void addFolder(const std::filesystem::path& folder);

    /// Runs `work` on another thread, since this one's event loop is the server.
    template <typename Work>
    static auto serveDuring(Work work) {
        auto result = std::async(std::launch::async, std::move(work));
        while (result.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready)
            QCoreApplication::processEvents();
        return result.get();
    }

    std::map<QByteArray, QByteArray> files;
    /// Status lines and headers to answer the next requests with; and then all others, unless that is empty.
    QByteArrayList nextRefusals;
    QByteArray refusal;
    /// Where the listing's second page is.
    std::string nextPageHost;
    /// Changes a body of weights after its length has been announced.
    std::function<void(QByteArray&)> spoil = [](QByteArray&) {};
    bool servesRanges = true;
    /// The commit that every revision resolves to.
    QByteArray newestCommit = commit;
    /// Whether weights redirect to another path of the Hub's own server.
    bool storesWeightsItself = false;

    QByteArrayList hubRequests;
    QByteArrayList storageRequests;
    qsizetype weightBytesSent = 0;

private:
    static QByteArray urlOf(const QTcpServer& server);
    QByteArray commitHeader() const { return "\r\nX-Repo-Commit: " + newestCommit; }
    QByteArray answer(const QByteArray& request, bool isStorage);
    QByteArray listing(const QByteArray& path) const;
    QByteArray content(const QByteArray& request, const QByteArray& name, bool isStorage);

    QTcpServer hub_;
    QTcpServer storage_;
};

}  // namespace layerlane::test
