#include "core/checkpoint/hub/hub.h"

#include "core/base/platform/shared_files.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "core/checkpoint/folder/cached_models.h"
#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/model_reference.h"
#include "tests/support/hub_with_cache.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class HubTest : public QObject {
    Q_OBJECT

    /// Gives the snapshot.
    std::filesystem::path fetchHere(const Progress& progress = {},
                                    const std::string& revision = "main") const {
        HubRepository repository({"owner/name", revision}, hub_->settings, progress);
        for (const char* name : {"config.json", "1.bin", "2.bin", "generation_config.json"})
            repository.fetch(name);
        return repository.folder();
    }

    std::filesystem::path fetchAll(const Progress& progress = {},
                                   const std::string& revision = "main") const {
        return FakeHub::serveDuring([&] { return fetchHere(progress, revision); });
    }

    Checkpoint readHeaders(const std::string& file = "") const {
        return FakeHub::serveDuring([&] {
            const ModelFolder folder(
                std::make_shared<HubRepository>(HubAddress{"owner/name"}, hub_->settings, Progress()), file);
            const ModelFolder::Weights weights = folder.findWeights();
            if (weights.name.empty()) throw InputError(weights.whyNone);
            return Checkpoint::read(folder.files(), weights.name);
        });
    }

    void serveOnly(const std::string& checkpoint) {
        init();
        hub_->files.clear();
        hub_->addFolder(fixture("checkpoints/" + checkpoint));
    }

    std::string etagOf(const char* name) const {
        return FakeHub::etagOf(name, hub_->files.at(name)).toStdString();
    }
    std::filesystem::path blobOf(const char* name) const {
        return hub_->repositoryFolder() / "blobs" / etagOf(name);
    }
    std::filesystem::path partialOf(const char* name) const { return blobOf(name).concat(".incomplete"); }

    std::unique_ptr<HubWithCache> hub_;

private Q_SLOTS:
    void init() {
        hub_ = std::make_unique<HubWithCache>(HubWithCache::Files{
            {"config.json", R"({"model_type": "toy"})"}, {"1.bin", "the first file"}, {"2.bin", "second"}});
    }

    void downloadsIntoTheStandardLayoutWithProgress() {
        std::map<std::string, std::pair<int64_t, int64_t>> reports;
        const auto snapshot = fetchAll(
            {[&](const std::string& stage, int64_t done, int64_t total) { reports[stage] = {done, total}; }});
        QCOMPARE(snapshot, hub_->repositoryFolder() / "snapshots" / FakeHub::commit);
        QCOMPARE(readTextFile(hub_->repositoryFolder() / "refs/main"), FakeHub::commit);
        QCOMPARE(readTextFile(snapshot / "2.bin"), "second");
        if (canMakeLinks()) {
            QCOMPARE(std::filesystem::read_symlink(snapshot / "2.bin").generic_string(),
                     "../../blobs/" + etagOf("2.bin"));
        }
        QVERIFY(isFile(hub_->repositoryFolder() / ".no_exist" / FakeHub::commit / "generation_config.json"));
        QCOMPARE(reports["Downloading 2.bin"], (std::pair<int64_t, int64_t>(6, 6)));
    }

    void fetchesOnlyWhatIsMissing() {
        fetchAll();
        hub_->hubRequests.clear();
        fetchAll();
        QCOMPARE(hub_->hubRequests.size(), 0);
        std::filesystem::remove(canMakeLinks() ? blobOf("1.bin") : fetchAll() / "1.bin");
        QCOMPARE(readTextFile(fetchAll() / "1.bin"), "the first file");
        QCOMPARE(hub_->hubRequests.size(), 2);
    }

    void aRevisionIsResolvedOnceAndThenPinned() {
        fetchAll({}, "refs/pr/1");
        QVERIFY(hub_->hubRequests.first().contains("/resolve/refs%2Fpr%2F1/config.json"));
        QVERIFY(hub_->hubRequests.last().contains(QByteArray("/resolve/") + FakeHub::commit));
        QCOMPARE(readTextFile(hub_->repositoryFolder() / "refs/refs/pr/1"), FakeHub::commit);
        hub_->settings.offline = true;
        QVERIFY(isFile(fetchAll({}, FakeHub::commit) / "1.bin"));
    }

    void theTokenStaysWithTheHub() {
        fetchAll();
        QVERIFY(hub_->hubRequests.first().contains("Authorization: Bearer secret"));
        QCOMPARE(hub_->storageRequests.size(), 2);
        QVERIFY(!hub_->storageRequests.join().contains("secret"));

        serveOnly("small/split");
        readHeaders();
        QVERIFY(!hub_->storageRequests.isEmpty() && !hub_->storageRequests.join().contains("secret"));
        hub_->storageRequests.clear();
        hub_->nextPageHost = hub_->storageEndpoint();
        VERIFY_THROWS(NetworkError, "lead to another host", readHeaders());
        QCOMPARE(hub_->storageRequests.size(), 0);
    }

    void noMessageShowsTheToken() {
        hub_->refusal = "401 No";
        const std::string refused = messageThrownBy<InputError>([&] { fetchAll(); });
        hub_->settings.token = "secret\r\nX-Other: 1";
        const std::string malformed = messageThrownBy<InputError>([&] { fetchAll(); });
        VERIFY_CONTAINS(refused, "check that your token is valid");
        VERIFY_CONTAINS(malformed, "the token alone");
        QCOMPARE((refused + malformed).find("secret"), std::string::npos);
    }

    void aBrokenDownloadGoesOnWhereItEnded() {
        hub_->spoil = [](QByteArray& body) { body.truncate(2); };
        QCOMPARE(readTextFile(fetchAll() / "1.bin"), "the first file");
        QCOMPARE(hub_->weightBytesSent, 14 + 6);
    }

    void aLaterAttemptGoesOnToo() {
        hub_->spoil = [this](QByteArray& body) { body.truncate(hub_->weightBytesSent == 0 ? 4 : 0); };
        VERIFY_THROWS(NetworkError, "Cannot download 1.bin", fetchAll());
        QVERIFY(!isFile(blobOf("1.bin")));
        hub_->spoil = [](QByteArray&) {};
        QCOMPARE(readTextFile(fetchAll() / "1.bin"), "the first file");
        QCOMPARE(hub_->weightBytesSent, 14 + 6);
        QVERIFY(!isFile(partialOf("1.bin")));
    }

    void aWrongBeginningOrAServerWithoutRangesMeansStartingAgain() {
        createFolder(hub_->repositoryFolder() / "blobs");
        writeTextFile(partialOf("1.bin"), "THE");
        QCOMPARE(readTextFile(fetchAll() / "1.bin"), "the first file");
        std::filesystem::remove(blobOf("1.bin"));
        writeTextFile(partialOf("1.bin"), "the");
        hub_->servesRanges = false;
        QCOMPARE(readTextFile(fetchAll() / "1.bin"), "the first file");
    }

    void aFileWithTheWrongChecksumIsNotKept() {
        hub_->spoil = [](QByteArray& body) { body[0] = '?'; };
        VERIFY_THROWS(NetworkError, "does not have the checksum", fetchAll());
        QVERIFY(!isFile(blobOf("1.bin")) && !isFile(partialOf("1.bin")));
    }

    void aDownloadCanBeStoppedAndTakenUpAgain() {
        hub_->spoil = [](QByteArray& body) { body.truncate(5); };
        std::stop_source stop;
        const auto stopInTheFirst = [&](const std::string& stage, int64_t, int64_t) {
            if (stage.ends_with("1.bin")) stop.request_stop();
        };
        QVERIFY_THROWS_EXCEPTION(Cancelled, fetchAll({stopInTheFirst, stop.get_token()}));
        QCOMPARE(readTextFile(partialOf("1.bin")), "the f");
        QCOMPARE(readTextFile(fetchAll() / "1.bin"), "the first file");
        QCOMPARE(hub_->weightBytesSent, 14 + 6);
    }

    void twoThatWantOneFileFetchItOnce() {
        // The lock is held until both wait for it, as it would be by a third process.
        const auto lockFile = hub_->cache.path() / ".locks/models--owner--name" / (etagOf("1.bin") + ".lock");
        createFolder(lockFile.parent_path());
        std::optional<FileLock> lock(std::in_place, lockFile, [] {});
        std::array<std::atomic<bool>, 2> waits{};
        const auto fetchAs = [&](size_t who) {
            return readTextFile(fetchHere({[&, who](const std::string& stage, int64_t, int64_t) {
                                    if (stage == "Waiting for another download of 1.bin")
                                        waits.at(who) = true;
                                }}) /
                                "1.bin");
        };
        auto first = std::async(std::launch::async, fetchAs, 0);
        auto second = std::async(std::launch::async, fetchAs, 1);
        const bool bothWaited = QTest::qWaitFor([&] { return waits[0] && waits[1]; }, 60000);
        lock.reset();
        QCOMPARE(FakeHub::serveDuring([&] { return first.get() + second.get(); }),
                 "the first filethe first file");
        QVERIFY(bothWaited);
        QCOMPARE(hub_->weightBytesSent, 14 + 6);
    }

    void passingFaultsAndRateLimitsAreWaitedOut() {
        const Warnings warnings;
        hub_->nextRefusals = {"503 Busy", "429 Slow\r\nRateLimit: \"api\";r=0;t=1", "500 Oops"};
        QVERIFY(isFile(fetchAll() / "2.bin"));
        VERIFY_CONTAINS(warnings.text, "a pause of 1 s (HTTP 429)");
    }

    void aWaitCanBeStopped() {
        std::stop_source stop;
        const ScopedWarningHandler stopper([&](const std::string&) { stop.request_stop(); });
        hub_->refusal = "429 Slow\r\nRetry-After: 300";
        VERIFY_THROWS(Cancelled, "Stopped", fetchAll({{}, stop.get_token()}));
    }

    void refusalsSayWhatToDo() {
        hub_->refusal = "403 No\r\nX-Error-Code: GatedRepo";
        VERIFY_THROWS(InputError, "is gated. Accept its terms", fetchAll());
        hub_->refusal = "401 No\r\nX-Error-Code: RepoNotFound";
        VERIFY_THROWS(InputError, "Check the spelling", fetchAll());
        hub_->refusal = "404 No\r\nX-Error-Code: RevisionNotFound";
        VERIFY_THROWS(InputError, "no revision 'v2'", fetchAll({}, "v2"));
        hub_->refusal = "429 Slow\r\nRetry-After: 3600";
        VERIFY_THROWS(NetworkError, "rate limit is reached (HTTP 429). Wait 3600 s", fetchAll());
        hub_->refusal = "502 Bad";
        VERIFY_THROWS(NetworkError, "HTTP 502", fetchAll());
        hub_->refusal = "200 OK\r\nETag: \"../../x\"\r\nX-Repo-Commit: ../y";
        VERIFY_THROWS(NetworkError, "not the Hub's", fetchAll());
        QVERIFY(std::filesystem::is_empty(hub_->cache.path()));
    }

    void offlineModeUsesTheCacheAlone() {
        hub_->settings.offline = true;
        VERIFY_THROWS(InputError, "offline mode is on", readHeaders());
        QCOMPARE(hub_->hubRequests.size(), 0);
        hub_->settings.offline = false;
        const auto snapshot = fetchAll();
        hub_->settings.offline = true;
        QCOMPARE(fetchAll(), snapshot);
    }

    void headersAreReadWhereTheyAre() {
        const std::map<std::string, std::string> entries{{"sharded_bin", "pytorch_model.bin.index.json"},
                                                         {"variant", "model.safetensors.index.fp16.json"},
                                                         {"diffusers", "model_index.json"},
                                                         {"small/split", "tiny-00001-of-00002.gguf"}};
        for (const auto& [folder, entry] : entries) {
            serveOnly(folder);
            const Checkpoint remote = readHeaders();
            const TensorIndex local = readCheckpoint(fixture("checkpoints/" + folder) / entry);
            QVERIFY(remote.isRemote());
            QCOMPARE(remote.tensors.size(), local.size());
            for (const auto& [name, tensor] : local) QCOMPARE(remote.tensors.at(name).shape, tensor.shape);
        }
    }

    void aHeaderCostsLittleHoweverLargeItsFile() {
        const std::string header =
            R"({"w":{"dtype":"U8","shape":[8000000],"data_offsets":[0,8000000]}})" + std::string(200000, ' ');
        const uint64_t length = header.size();
        hub_->files = {{"model.safetensors", QByteArray(reinterpret_cast<const char*>(&length), 8) +
                                                 header.c_str() + QByteArray(8000000, 'x')}};
        QCOMPARE(readHeaders().tensors.at("w").bytes, 8000000);
        QCOMPARE(hub_->weightBytesSent, 8 + std::ssize(header));
        hub_->servesRanges = false;
        QCOMPARE(readHeaders().tensors.at("w").bytes, 8000000);
    }

    void aRepositoryOfSeveralCheckpointsAsksForOne() {
        serveOnly("gguf");
        VERIFY_THROWS(InputError, "3 checkpoints: llama.gguf, split-00001-of-00003.gguf, types.gguf",
                      readHeaders());
        QCOMPARE(readHeaders("split-00002-of-00003.gguf").tensors.size(), 2 + 3 * 9);
        hub_->files.erase("split-00003-of-00003.gguf");
        VERIFY_THROWS(InputError, "split-00003-of-00003.gguf is missing",
                      readHeaders("split-00001-of-00003.gguf"));
    }

    void theCacheIsListed() {
        hub_->files["model.safetensors"] = "weights";
        hub_->files["q4/x.gguf"] = "abc";
        FakeHub::serveDuring([&] {
            HubRepository whole({"owner/name"}, hub_->settings, {});
            whole.fetch("config.json");
            whole.fetch("model.safetensors");
            HubRepository({"owner/bare", "v1"}, hub_->settings, {}).fetch("config.json");
            HubRepository({"owner/packed"}, hub_->settings, {}).fetch("q4/x.gguf");
        });
        createFolder(hub_->cache.path() / "datasets--owner--name/snapshots/abc");
        createFolder(hub_->cache.path() / "models--owner--broken/snapshots/abc");
        writeTextFile(hub_->cache.path() / "models--owner--broken/snapshots/abc/config.json", "{");
        std::set<std::string> lines;
        for (const CachedModel& model : listCachedModels(hub_->cache.path()))
            lines.insert(concat(model.address, " ", model.modelType, " ", model.bytes,
                                model.hasWeights ? " whole" : ""));
        QCOMPARE(join({lines.begin(), lines.end()}, "; "),
                 "owner/bare@v1 toy 21; owner/name toy 28 whole; owner/packed:q4/x.gguf gguf 3 whole");
        QVERIFY(listCachedModels(hub_->cache.path() / "absent").empty());
    }

    void addressesNameRevisionsAndFiles() {
        const auto written = [](const char* text) { return ModelReference::parse(text).location; };
        QCOMPARE(written("https://huggingface.co/o/n/blob/refs%2Fpr%2F1/q/a%20b.gguf?download=true"),
                 "o/n@refs/pr/1:q/a b.gguf");
        QCOMPARE(written("https://huggingface.co/o/n/tree/main/unet"), "o/n:unet/");
        QCOMPARE(written("o/n@main:model.safetensors"), "o/n:model.safetensors");
        QCOMPARE(written("https://huggingface.co/o/n.gguf"), "o/n.gguf@main");
        for (const char* text : {"o/n@../x", "o/n:../x.bin", "o/n@", "o/n:/x.bin"})
            QVERIFY(!HubAddress::parse(text));
    }

    void settingsComeFromTheUsualVariables() {
        for (const char* name :
             {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH"})
            qunsetenv(name);
        qputenv("HF_HOME", utf8(hub_->cache.path()).c_str());
        qputenv("HF_HUB_OFFLINE", "Yes");
        writeTextFile(hub_->cache.path() / "token", " abc\n");
        const HubSettings settings = HubSettings::fromEnvironment();
        QCOMPARE(settings.cache, hub_->cache.path() / "hub");
        QCOMPARE(settings.token, "abc");
        QVERIFY(settings.offline);
    }
};

LAYERLANE_SUITE(HubTest)

}  // namespace layerlane::test

#include "hub_test.moc"
