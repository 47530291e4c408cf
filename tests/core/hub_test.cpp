#include "core/checkpoint/hub.h"

#include <QCryptographicHash>
#include <QTcpServer>
#include <QTcpSocket>

#include <future>

#include "core/platform/file.h"
#include "core/platform/temporary_folder.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// Answers on loopback as the Hub does: weights redirect to a second server, and small files to another path.
class FakeHub {
public:
    static constexpr const char* commit = "0123456789abcdef0123456789abcdef01234567";

    FakeHub() {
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
    }

    std::string endpoint() const { return urlOf(hub_).toStdString(); }
    static QByteArray etagOf(const QByteArray& body) {
        return QCryptographicHash::hash(body, QCryptographicHash::Sha256).toHex();
    }

    std::map<QByteArray, QByteArray> files;
    /// A status line and headers to answer everything with.
    QByteArray refusal;
    bool cutsDownloadsShort = false;
    QByteArrayList hubRequests;
    QByteArrayList storageRequests;

private:
    static QByteArray urlOf(const QTcpServer& server) {
        return "http://127.0.0.1:" + QByteArray::number(server.serverPort());
    }

    static QByteArray response(const QByteArray& head, qsizetype length = 0) {
        return "HTTP/1.1 " + head + "\r\nConnection: close\r\nContent-Length: " + QByteArray::number(length) +
               "\r\n\r\n";
    }

    QByteArray answer(const QByteArray& request, bool isStorage) {
        (isStorage ? storageRequests : hubRequests) << request;
        if (!refusal.isEmpty()) return response(refusal);
        const QByteArray path = request.split(' ').at(1);
        const auto file = files.find(path.split('/').last());
        if (file == files.end()) return response("404 No\r\nX-Error-Code: EntryNotFound");
        const auto& [name, body] = *file;
        const QByteArray revision = QByteArray("\r\nX-Repo-Commit: ") + commit;
        if (path.contains("/resolve/") && name.endsWith(".safetensors")) {
            return response("302 Found" + revision + "\r\nETag: \"f00\"\r\nX-Linked-Etag: \"" + etagOf(body) +
                            "\"\r\nX-Linked-Size: " + QByteArray::number(body.size()) +
                            "\r\nLocation: " + urlOf(storage_) + "/" + name);
        }
        if (path.contains("/resolve/")) return response("307 Moved\r\nLocation: /cached/" + name);
        const QByteArray head =
            response("200 OK" + revision + "\r\nETag: W/\"" + etagOf(body) + "\"", body.size());
        return request.startsWith("HEAD") ? head
                                          : head + body.chopped(isStorage && cutsDownloadsShort ? 1 : 0);
    }

    QTcpServer hub_;
    QTcpServer storage_;
};

class HubTest : public QObject {
    Q_OBJECT

    /// On another thread, since this one's event loop is the server.
    std::filesystem::path fetchAll(const Progress& progress = {}) const {
        auto snapshot = std::async(std::launch::async, [&] {
            HubRepository repository("owner/name", settings_, progress);
            auto folder = repository.fetchConfig();
            repository.fetchWeights();
            repository.fetchGenerationConfig();
            return folder;
        });
        while (snapshot.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready)
            QCoreApplication::processEvents();
        return snapshot.get();
    }

    std::filesystem::path repositoryFolder() const { return settings_.cache / "models--owner--name"; }
    ptrdiff_t blobCount() const {
        return std::distance(std::filesystem::directory_iterator(repositoryFolder() / "blobs"), {});
    }

    std::unique_ptr<FakeHub> hub_;
    std::unique_ptr<TemporaryFolder> cache_;
    HubSettings settings_;

private Q_SLOTS:
    void initTestCase() { qputenv("no_proxy", "127.0.0.1"); }

    void init() {
        hub_ = std::make_unique<FakeHub>();
        cache_ = std::make_unique<TemporaryFolder>();
        hub_->files = {{"config.json", "{}"},
                       {"model.safetensors.index.json",
                        R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})"},
                       {"1.safetensors", "first"},
                       {"2.safetensors", "second"}};
        settings_ = {hub_->endpoint(), cache_->path(), "secret", false};
    }

    void downloadsIntoTheStandardLayoutWithProgress() {
        std::map<std::string, std::pair<int64_t, int64_t>> reports;
        const auto snapshot = fetchAll(
            {[&](const std::string& stage, int64_t done, int64_t total) { reports[stage] = {done, total}; }});
        QCOMPARE(snapshot, repositoryFolder() / "snapshots" / FakeHub::commit);
        QCOMPARE(readTextFile(repositoryFolder() / "refs/main"), FakeHub::commit);
        QCOMPARE(readTextFile(snapshot / "2.safetensors"), "second");
        QCOMPARE(utf8(std::filesystem::read_symlink(snapshot / "2.safetensors")),
                 "../../blobs/" + FakeHub::etagOf("second").toStdString());
        QVERIFY(isFile(repositoryFolder() / ".no_exist" / FakeHub::commit / "generation_config.json"));
        QCOMPARE(reports["Downloading 2.safetensors"], (std::pair<int64_t, int64_t>(6, 6)));
    }

    void fetchesOnlyWhatIsMissing() {
        fetchAll();
        hub_->hubRequests.clear();
        fetchAll();
        QCOMPARE(hub_->hubRequests.size(), 0);
        std::filesystem::remove(repositoryFolder() / "blobs" / FakeHub::etagOf("first").toStdString());
        QCOMPARE(readTextFile(fetchAll() / "1.safetensors"), "first");
        QCOMPARE(hub_->hubRequests.size(), 2);
    }

    void theTokenStaysWithTheHub() {
        fetchAll();
        QVERIFY(hub_->hubRequests.first().contains("Authorization: Bearer secret"));
        QCOMPARE(hub_->storageRequests.size(), 2);
        QVERIFY(!hub_->storageRequests.join().contains("secret"));
    }

    void aBrokenDownloadLeavesNothingBehind() {
        hub_->cutsDownloadsShort = true;
        VERIFY_THROWS(NetworkError, "Cannot download 1.safetensors", fetchAll());
        QCOMPARE(blobCount(), 2);
        hub_->cutsDownloadsShort = false;
        QCOMPARE(readTextFile(fetchAll() / "1.safetensors"), "first");
    }

    void aDownloadCanBeStopped() {
        std::stop_source stop;
        const auto stopAtTheIndex = [&](const std::string& stage, int64_t, int64_t) {
            if (stage.ends_with("index.json")) stop.request_stop();
        };
        QVERIFY_THROWS_EXCEPTION(Cancelled, fetchAll({stopAtTheIndex, stop.get_token()}));
        QCOMPARE(hub_->storageRequests.size(), 0);
    }

    void refusalsSayWhatToDo() {
        hub_->refusal = "403 No\r\nX-Error-Code: GatedRepo";
        VERIFY_THROWS(InputError, "is gated. Accept its terms", fetchAll());
        hub_->refusal = "401 No\r\nX-Error-Code: RepoNotFound";
        VERIFY_THROWS(InputError, "Check the spelling", fetchAll());
        hub_->refusal = "200 OK\r\nETag: \"../../x\"\r\nX-Repo-Commit: ../y";
        VERIFY_THROWS(NetworkError, "not the Hub's", fetchAll());
        QVERIFY(std::filesystem::is_empty(cache_->path()));
    }

    void offlineModeUsesTheCacheAlone() {
        settings_.offline = true;
        VERIFY_THROWS(InputError, "offline mode is on", fetchAll());
        QCOMPARE(hub_->hubRequests.size(), 0);
        settings_.offline = false;
        const auto snapshot = fetchAll();
        settings_.offline = true;
        QCOMPARE(fetchAll(), snapshot);
    }

    void settingsComeFromTheUsualVariables() {
        for (const char* name :
             {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH"})
            qunsetenv(name);
        qputenv("HF_HOME", utf8(cache_->path()).c_str());
        qputenv("HF_HUB_OFFLINE", "Yes");
        writeTextFile(cache_->path() / "token", " abc\n");
        const HubSettings settings = HubSettings::fromEnvironment();
        QCOMPARE(settings.cache, cache_->path() / "hub");
        QCOMPARE(settings.token, "abc");
        QVERIFY(settings.offline);
    }
};

LAYERLANE_SUITE(HubTest)

}  // namespace layerlane::test

#include "hub_test.moc"
