#include "core/base/platform/temporary_folder.h"
#include "core/checkpoint/hub/http.h"
#include "core/checkpoint/hub/hub.h"
#include "core/plan/exchange/python_source.h"
#include "tests/support/hub_with_cache.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// The Hub's cache and settings belong to huggingface_hub too.
class SharedCacheTest : public QObject {
    Q_OBJECT

    HubRepository repository() const { return {{"owner/name"}, hub_->settings, {}}; }

    bool fetch(const char* name) const {
        return FakeHub::serveDuring([&] { return repository().fetch(name); });
    }

    void fetchIfPossible(const char* name) const {
        FakeHub::serveDuring([&] { repository().fetchIfPossible(name); });
    }

    void refresh() const {
        FakeHub::serveDuring([&] { repository().refresh(); });
    }

    std::filesystem::path inCache(const char* name) const { return hub_->repositoryFolder() / name; }

    std::unique_ptr<HubWithCache> hub_;

private Q_SLOTS:
    void init() {
        hub_ = std::make_unique<HubWithCache>(HubWithCache::Files{
            {"config.json", "{}"}, {"tokenizer.json", "[]"}, {"model.safetensors", "weights"}});
    }

    void onlyTheHubsOwnWordOnAbsenceIsKept() {
        QVERIFY(fetch("config.json"));
        const QByteArray commit = QByteArray("\r\nX-Repo-Commit: ") + FakeHub::commit;
        for (const QByteArray& answer : QByteArrayList{
                 "404 No", "404 No" + commit, "404 No\r\nX-Error-Code: EntryNotFound",
                 "404 No\r\nX-Error-Code: EntryNotFound\r\nX-Repo-Commit: " + QByteArray(40, 'f')}) {
            hub_->nextRefusals = {answer};
            QVERIFY(!fetch("tokenizer.json"));
            QVERIFY(!isFolder(inCache(".no_exist")));
        }
        QVERIFY(fetch("tokenizer.json"));
    }

    void aRedirectThatDescribesItsTargetIsNotFollowed() {
        hub_->storesWeightsItself = true;
        QVERIFY(fetch("model.safetensors"));
        QCOMPARE(readTextFile(repository().folder() / "model.safetensors"), "weights");
    }

    void aMirrorThatPassesRequestsOnIsFollowedWithoutTheToken() {
        hub_->nextRefusals = {"308 Moved\r\nLocation: " + QByteArray::fromStdString(hub_->storageEndpoint()) +
                              "/cached/config.json"};
        QVERIFY(fetch("config.json"));
        QCOMPARE(hub_->storageRequests.size(), 1);
        QVERIFY(!hub_->storageRequests.join().contains("secret"));
    }

    void redirectsThatGoInCirclesEnd() {
        hub_->refusal = "307 Moved\r\nLocation: /again";
        VERIFY_THROWS(Error, "redirects", fetch("config.json"));
    }

    void anOriginIsASchemeAHostAndAPort() {
        const std::string endpoint = "https://hub.example";
        QVERIFY(haveSameOrigin("https://HUB.example:443/api?page=2", endpoint));
        for (const char* other :
             {"http://hub.example/", "https://hub.example:444/", "https://hub.example.org/",
              "https://hub.example@other.example/", "/api", ""})
            QVERIFY2(!haveSameOrigin(other, endpoint), other);
    }

    void refreshingFollowsTheBranchAndKeepsTheOldCommit() {
        QVERIFY(fetch("config.json") && !fetch("new.json"));
        const std::filesystem::path old = repository().folder();
        hub_->files["new.json"] = "1";
        refresh();
        QVERIFY(fetch("new.json"));

        hub_->newestCommit = QByteArray(40, 'a');
        hub_->files["config.json"] = R"({"newer": true})";
        refresh();
        QVERIFY(fetch("config.json"));
        QCOMPARE(readTextFile(inCache("refs/main")), std::string(40, 'a'));
        QCOMPARE(readTextFile(repository().folder() / "config.json"), R"({"newer": true})");
        QCOMPARE(readTextFile(old / "config.json"), "{}");

        hub_->refusal = "404 No";
        VERIFY_THROWS(NetworkError, "does not say which commit", refresh());
        QCOMPARE(readTextFile(inCache("refs/main")), std::string(40, 'a'));
        hub_->settings.offline = true;
        VERIFY_THROWS(InputError, "offline mode", refresh());
    }

    void aFileThatFailsToArriveIsNotDoneWithout() {
        QVERIFY(fetch("config.json"));
        hub_->refusal = "503 Busy";
        VERIFY_THROWS(NetworkError, "Cannot download tokenizer.json", fetchIfPossible("tokenizer.json"));
        hub_->refusal.clear();
        QVERIFY(fetch("model.safetensors"));
        hub_->files["spiece.model"] = "pieces";
        hub_->spoil = [](QByteArray& body) { body.clear(); };
        VERIFY_THROWS(NetworkError, "Cannot download spiece.model", fetchIfPossible("spiece.model"));

        const Warnings warnings;
        hub_->refusal = "503 Busy";
        fetchIfPossible("tokenizer.json");
        VERIFY_CONTAINS(warnings.text, "Going on with the files that are cached");
    }

    void withoutLinksABlobThatOthersUseStays() {
        SKIP_WITHOUT_LINKS();
        QVERIFY(fetch("model.safetensors"));
        const std::filesystem::path old = repository().folder() / "model.safetensors";
        hub_->newestCommit = QByteArray(40, 'a');
        hub_->settings.makesLinks = false;
        refresh();
        QVERIFY(fetch("model.safetensors"));
        QVERIFY(!std::filesystem::is_symlink(repository().folder() / "model.safetensors"));
        QCOMPARE(readTextFile(repository().folder() / "model.safetensors"), "weights");
        QCOMPARE(readTextFile(old), "weights");
    }

    void theTokenIsWithheldIfTheUserSaysSo() {
        const ScopedVariables variables({{"HF_ENDPOINT", hub_->endpoint()},
                                         {"HF_HUB_CACHE", utf8(hub_->cache.path())},
                                         {"HF_HUB_OFFLINE", "0"},
                                         {"HF_TOKEN", "secret"},
                                         {"HF_HUB_DISABLE_IMPLICIT_TOKEN", "True"}});
        hub_->settings = HubSettings::fromEnvironment();
        QVERIFY(fetch("config.json"));
        QVERIFY(!hub_->hubRequests.join().contains("Authorization"));
        hub_->refusal = "401 No";
        VERIFY_THROWS(InputError, "unset HF_HUB_DISABLE_IMPLICIT_TOKEN", fetch("tokenizer.json"));
    }

    void pythonIsToldTheCommitAndTheFile() {
        const auto source = [](const char* address, const char* file) {
            const PythonSource python({ModelReference::Kind::Hub, address}, {"c0ffee", file});
            return python.preparation + QString::fromStdString(python.arguments).simplified().toStdString();
        };
        const std::string pinned = R"("a/b", revision="c0ffee")";
        QCOMPARE(source("a/b@v1", "model.safetensors.index.json"), pinned);
        QCOMPARE(source("a/b:x/pytorch_model.bin", "x/pytorch_model.bin"),
                 pinned + R"(, subfolder="x", use_safetensors=False)");
        for (const char* file : {"model.fp16.safetensors", "model.fp16-00001-of-00002.safetensors",
                                 "model.safetensors.index.fp16.json"})
            QCOMPARE(source("a/b", file), pinned + R"(, variant="fp16")");
        VERIFY_CONTAINS(source("a/b", "ema.safetensors"),
                        "config.transformers_weights = \"ema.safetensors\"\n" + pinned + ", config=config");
        VERIFY_CONTAINS(source("a/b:long.json", "model.safetensors"),
                        R"(AutoConfig.from_pretrained(cached_file("a/b", "long.json", revision="c0ffee")))");
        VERIFY_THROWS(InputError, "cannot be told to load 'last.ckpt'", source("a/b:last.ckpt", "last.ckpt"));
    }

    void pathsAreExpandedAsPythonDoes() {
        const std::string home = utf8(hub_->cache.path());
        const ScopedVariables variables({{"HOME", home},
                                         {"USERPROFILE", home},
                                         {"PART", "hf"},
                                         {"HF_HUB_CACHE", ""},
                                         {"HUGGINGFACE_HUB_CACHE", ""}});
        const auto cacheWith = [](const char* name, const char* value) {
            const ScopedVariables more({{"HF_HOME", ""}, {name, value}});
            return HubSettings::cacheFromEnvironment();
        };
        QCOMPARE(cacheWith("HF_HUB_CACHE", "~/${PART}/$PART/$NOT_SET~"),
                 hub_->cache.path() / "hf/hf/$NOT_SET~");
        QCOMPARE(cacheWith("XDG_CACHE_HOME", "~"), hub_->cache.path() / "huggingface/hub");
        VERIFY_THROWS(InputError, "home folder", cacheWith("HF_HUB_CACHE", "~somebody-else/x"));
        const ScopedVariables tokenFile({{"HF_HOME", "~"},
                                         {"HF_TOKEN", ""},
                                         {"HUGGING_FACE_HUB_TOKEN", ""},
                                         {"HF_TOKEN_PATH", "~/mine"}});
        writeTextFile(hub_->cache.path() / "mine", "abc");
        QCOMPARE(HubSettings::fromEnvironment().token, "abc");
        QCOMPARE(HubSettings::fromEnvironment().cache, hub_->cache.path() / "hub");
    }
};

LAYERLANE_SUITE(SharedCacheTest)

}  // namespace layerlane::test

#include "shared_cache_test.moc"
