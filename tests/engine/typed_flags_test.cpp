#include <QProcess>

#include "core/base/strings.h"
#include "core/platform/file.h"
#include "core/platform/temporary_folder.h"
#include "tests/support/fake_hub.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// The command line takes its flags as people type them.
class TypedFlagsTest : public QObject {
    Q_OBJECT

    /// What it prints, errors and all.
    static std::string cli(const QStringList& arguments, const QByteArray& input = {}) {
        QProcess process;
        process.start(QCoreApplication::applicationDirPath() + "/layerlane-cli", arguments);
        process.write(input);
        process.closeWriteChannel();
        process.waitForFinished(-1);
        return (process.readAllStandardOutput() + process.readAllStandardError()).toStdString();
    }

    static QString argumentFor(const std::filesystem::path& path) {
        return QString::fromStdString(utf8(path));
    }

private Q_SLOTS:
    void countsCardsAndBudgetsAreReadAsMeant() {
        const TemporaryFolder folder;
        const std::filesystem::path model = copyOfModel("llama", folder.path());
        Json config = readJsonFile(model / "config.json");
        config["max_position_embeddings"] = 65536;
        writeTextFile(model / "config.json", dumpJson(config));
        const std::string plan =
            cli({"plan", argumentFor(model), "--context", "32k", "--batch", "010", "--machine", "RTX 4090",
                 "--max-memory", R"({0: "3GiB", "cpu": "5GiB"})"});
        for (const char* part : {"a batch of 10 and 32768 tokens", "RTX 4090", "3.00 GiB", "5.00 GiB"})
            VERIFY_CONTAINS(plan, part);
        VERIFY_CONTAINS(cli({"run", "demo", "--temperature", "0,7"}), "'0,7' is not a number");
        VERIFY_CONTAINS(cli({"run", "demo", "--top-p", "nan"}), "not in range");
        VERIFY_CONTAINS(cli({"run", "demo", "--seed", "0x10"}), "'0x10' is not a count");
    }

    void aPromptComesFromAFileOrStandardInput() {
        const TemporaryFolder folder;
        const std::string ids = cli({"tokenize", "demo", "--prompt", "one\ntwo"});
        QVERIFY2(ids.find_first_not_of("0123456789,\n") == std::string::npos, ids.c_str());
        writeTextFile(folder.path() / "prompt.txt", "one\r\ntwo\r\n");
        QCOMPARE(cli({"tokenize", "demo", "--prompt-file", argumentFor(folder.path() / "prompt.txt")}), ids);
        QCOMPARE(cli({"tokenize", "demo", "--prompt-file", "-"}, "one\ntwo\n"), ids);
        VERIFY_CONTAINS(cli({"tokenize", "demo"}), "--prompt or --prompt-file is required");
    }

    void aCachedBranchIsRefreshedAndTheExportNamesItsCommit() {
        const TemporaryFolder cache;
        FakeHub hub;
        hub.addFolder(fixture("models/gpt2"));
        hub.files["model.fp16.safetensors"] = hub.files.at("model.safetensors");
        const ScopedVariables variables(
            {{"HF_ENDPOINT", hub.endpoint()}, {"HF_HUB_CACHE", utf8(cache.path())}, {"HF_HUB_OFFLINE", "0"}});
        const auto exported = [](const QStringList& more) {
            return FakeHub::serveDuring([&] {
                return cli(QStringList{"export", "a/b:model.fp16.safetensors", "--to", "python"} + more);
            });
        };
        const std::string first = concat("revision=\"", FakeHub::commit, "\",\n    variant=\"fp16\"");
        VERIFY_CONTAINS(exported({}), first);
        hub.newestCommit = QByteArray(40, 'a');
        VERIFY_CONTAINS(exported({}), first);
        VERIFY_CONTAINS(exported({"--refresh"}), "revision=\"" + std::string(40, 'a'));
    }
};

LAYERLANE_SUITE(TypedFlagsTest)

}  // namespace layerlane::test

#include "typed_flags_test.moc"
