#include <csignal>
#include <fstream>

#include "core/checkpoint/sharing/tensor_checksum.h"
#include "tests/engine/hosts/hosts_suite.h"

namespace layerlane::test {

/// Where another computer gets its weights from. What lies in the private folder, it cannot see.
class HostCopiesTest : public HostsSuite {
    Q_OBJECT

    static RunInputs fewTokens() { return {at::tensor({3, 9, 4, 7}, at::kLong).unsqueeze(0), {}, 3}; }

    std::filesystem::path sentFolder() const { return computers_->home("attic") / ".cache/layerlane/sent"; }
    std::filesystem::path sentCopyOf(const std::filesystem::path& file) const {
        return sentFolder() / "to-attic/files" / file.relative_path();
    }

    /// Six blocks of 12 MiB.
    static ModelReference largeModel(const std::filesystem::path& folder) {
        return modelLike(
            "llama", {{"num_hidden_layers", 6}, {"hidden_size", 512}, {"intermediate_size", 4096}}, folder);
    }

    static Plan withOnAttic(std::initializer_list<int> blocks) {
        Plan plan{{"", Placement::cpu()}};
        for (const int block : blocks)
            plan.set(concat("model.layers.", block), Placement::cpu().onHost(attic()));
        return plan;
    }

    /// Gives how many mebibytes placing it sent, beyond those that time the link.
    double mebibytesToPlace(const ModelReference& model, const Plan& plan,
                            const MachineSettings& settings = withBoth()) {
        Engine engine(1);
        const at::Tensor alone = runPlan(engine, model, {{"", Placement::cpu()}}, fewTokens(), {}).logits;
        engine.connect(plan, settings);
        const int64_t before = computers_->bytesSentTo("attic");
        if (!runPlan(engine, model, plan, fewTokens(), settings).logits.equal(alone))
            throw Error("The logits differ.");
        return static_cast<double>(computers_->bytesSentTo("attic") - before) / mebibyte;
    }

    static void flipByteOf(const std::filesystem::path& file, int64_t offset) {
        std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
        const auto byte = static_cast<char>(stream.seekg(offset).get() ^ 1);
        stream.seekp(offset).put(byte);
    }

    static TensorLocation weightOf(const ModelReference& model, int block) {
        return *OpenModel(model).locate(concat("model.layers.", block, ".mlp.up_proj.weight"));
    }

    std::unique_ptr<Engine> engine_;

private Q_SLOTS:
    void cleanup() { std::filesystem::remove_all(sentFolder()); }

    void onlyTheNeededTensorsAreSentAndOnlyOnce() {
        const TemporaryFolder folder(computers_->privateFolder());
        const ModelReference model = largeModel(folder.path());
        const double block = static_cast<double>(OpenModel(model).outline()[rootModule].bytes) / 6 / mebibyte;
        QCOMPARE(std::lround(mebibytesToPlace(model, withOnAttic({1, 2})) / block), 2);
        QVERIFY(mebibytesToPlace(model, withOnAttic({1, 2})) < 0.2);
        QCOMPARE(std::lround(mebibytesToPlace(model, withOnAttic({2, 3})) / block), 1);
        const TensorLocation unsent = weightOf(model, 5);
        QCOMPARE(InputFile(sentCopyOf(unsent.file->path())).readString(unsent.offset, 4096),
                 std::string(4096, '\0'));
    }

    void sendingGoesOnWhereItWasCutShort() {
        const TemporaryFolder folder(computers_->privateFolder());
        const ModelReference model = largeModel(folder.path());
        const Plan plan = withOnAttic({0, 1, 2, 3, 4, 5});
        int64_t all = 0;
        {
            Engine engine(1);
            engine.open(model);
            const Progress killHalfWay{[&](const std::string& stage, int64_t done, int64_t total) {
                if (!stage.starts_with("Sending") || 2 * done < total || std::exchange(all, total) != 0)
                    return;
                for (const pid_t process : computers_->enginesOn("attic")) ::kill(process, SIGKILL);
            }};
            VERIFY_THROWS(HostLost, "attic",
                          engine.place(plan, withBoth(), fewTokens().shape(), "It", killHalfWay));
        }
        const double share = mebibytesToPlace(model, plan) * mebibyte / static_cast<double>(all);
        QVERIFY2(share > 0.4 && share < 0.75, formatNumber(share).c_str());
    }

    void sendingThatIsStoppedLetsAnotherEngineGoOn() {
        const TemporaryFolder folder(computers_->privateFolder());
        const ModelReference model = largeModel(folder.path());
        Engine engine(1);
        engine.open(model);
        std::stop_source stop;
        const Progress stopEarly{[&](const std::string& stage, int64_t done, int64_t /*total*/) {
                                     if (stage.starts_with("Sending") && done > 0) stop.request_stop();
                                 },
                                 stop.get_token()};
        QVERIFY_THROWS_EXCEPTION(
            Cancelled, engine.place(withOnAttic({1, 2}), withBoth(), fewTokens().shape(), "It", stopEarly));
        QVERIFY(mebibytesToPlace(model, withOnAttic({1, 2})) > 10);
    }

    void aChecksumCoversWhatTheBytesMean() {
        const auto sumOf = [](const TensorLocation& tensor) { return checksumOf({tensor}, [](int64_t) {}); };
        const TensorLocation weight = weightOf(fixtureModel("llama"), 0);
        TensorLocation shifted = weight;
        shifted.encoding.scaleOffset = 1e-9F;
        QVERIFY(sumOf(weight) != sumOf(shifted));
    }

    void aSentCopyThatIsDamagedOrOutOfDateIsSentAgain() {
        const TemporaryFolder folder(computers_->privateFolder());
        const ModelReference model = largeModel(folder.path());
        const double first = mebibytesToPlace(model, withOnAttic({1, 2}));
        const TensorLocation weight = weightOf(model, 2);
        for (const std::filesystem::path& file : {sentCopyOf(weight.file->path()), weight.file->path()}) {
            flipByteOf(file, weight.offset + weight.bytes / 2 + 1);
            QVERIFY(mebibytesToPlace(model, withOnAttic({1, 2})) > 0.9 * first);
        }
    }

    void aCopyAtAGivenPathIsUsedIfItIsTheSame() {
        const TemporaryFolder folder(computers_->privateFolder());
        const ModelReference model = largeModel(folder.path());
        const std::filesystem::path copy = computers_->home("attic") / "my models";
        std::filesystem::copy(folder.path(), copy);
        MachineSettings settings = withBoth();
        settings.hosts.front().modelPath = "~/my models";
        QVERIFY(mebibytesToPlace(model, withOnAttic({1, 2}), settings) < 0.2);

        const TensorLocation weight = weightOf(model, 2);
        flipByteOf(copy / weight.file->path().filename(), weight.offset + weight.bytes / 2);
        VERIFY_THROWS(InputError, "weights in 'model.layers.2' differ",
                      mebibytesToPlace(model, withOnAttic({1, 2}), settings));
        Json config = readJsonFile(copy / "config.json");
        config["rms_norm_eps"] = 0.125;
        writeTextFile(copy / "config.json", dumpJson(config));
        VERIFY_THROWS(InputError, "config differs", mebibytesToPlace(model, withOnAttic({1}), settings));
        settings.hosts.front().modelPath = "/nowhere";
        VERIFY_THROWS(InputError, "/nowhere on attic cannot be used",
                      mebibytesToPlace(model, withOnAttic({1}), settings));
    }

    void aCopyInItsHubCacheIsFound() {
        const TemporaryFolder cache(computers_->privateFolder());
        const ScopedVariables variables({{"HF_HUB_CACHE", utf8(cache.path())}, {"HF_HUB_OFFLINE", "1"}});
        const std::string commit(40, 'a');
        const std::filesystem::path repository = cache.path() / "models--some--model";
        for (const char* part : {"refs", "snapshots"}) createFolder(repository / part);
        createFolder(repository / "snapshots" / commit);
        writeTextFile(repository / "refs/main", commit);
        largeModel(repository / "snapshots" / commit);
        const ModelReference model{ModelReference::Kind::Hub, "some/model"};
        QVERIFY(mebibytesToPlace(model, withOnAttic({1})) > 10);

        std::filesystem::remove_all(sentFolder());
        const std::filesystem::path theirs = computers_->home("attic") / ".cache/huggingface/hub";
        createFolder(theirs);
        std::filesystem::copy(cache.path(), theirs, std::filesystem::copy_options::recursive);
        QVERIFY(mebibytesToPlace(model, withOnAttic({1})) < 0.2 && !isFolder(sentFolder()));
    }

    void everyFormatCanBeSent_data() {
        QTest::addColumn<QString>("path");
        QTest::addColumn<QString>("adapter");
        for (const char* folder : {"quantised", "quantised_families", "gguf/models"}) {
            for (const auto& entry : std::filesystem::directory_iterator(fixture(folder))) {
                const std::string name = utf8(entry.path().filename());
                const bool isModel = isFile(entry.path() / "config.json") || name.ends_with(".gguf");
                if (isModel && !name.ends_with("00002-of-00002.gguf") && name != "nf4_bert")
                    QTest::newRow(name.c_str()) << QString::fromStdString(concat(folder, "/", name)) << "";
            }
        }
        for (const char* path : {"checkpoints/sharded_bin", "checkpoints/fp8", "models/gpt_oss",
                                 "models/llama4_vl", "models/gpt2"})
            QTest::newRow(path) << path << "";
        QTest::newRow("with an adapter") << "models/llama" << "adapters/plain";
    }
    void everyFormatCanBeSent() {
        QFETCH(const QString, path);
        QFETCH(const QString, adapter);
        const std::filesystem::path fixtures = computers_->privateFolder() / "fixtures";
        if (!isFolder(fixtures))
            std::filesystem::copy(fixture(""), fixtures, std::filesystem::copy_options::recursive);
        if (!engine_) engine_ = std::make_unique<Engine>(1);
        ModelReference model{ModelReference::Kind::Path, utf8(fixtures / path.toStdString())};
        if (!adapter.isEmpty())
            model.adapter = {AdapterChoice::Kind::Path, utf8(fixtures / adapter.toStdString())};
        const Outline& outline = engine_->open(model).outline();
        if (!whyOnOneHost(outline).empty()) QSKIP("Its blocks cannot be parted.");
        const at::Tensor alone = runAlone(*engine_, model, fewTokens()).logits;
        QVERIFY(runPlan(*engine_, model, goingRound(outline, {barn(), attic()}), fewTokens())
                    .logits.equal(alone));
        QVERIFY(isFolder(computers_->home("barn") / ".cache/layerlane/sent"));
    }

    void aComputerThatIsLeftOutFreesTheModel() {
        engine_.reset();
        Engine engine(1);
        const ModelReference model = fixtureModel("smollm2");
        runPlan(engine, model, withOnAttic({1}), fewTokens());
        QTRY_COMPARE(computers_->enginesOn("attic").size(), 2);
        runPlan(engine, model, {{"", Placement::cpu()}}, fewTokens(), {});
        QTRY_VERIFY(computers_->enginesOn("attic").empty());
    }
};

LAYERLANE_SUITE(HostCopiesTest)

}  // namespace layerlane::test

#include "host_copies_test.moc"
