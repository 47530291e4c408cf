#include "core/base/platform/file.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "tests/engine/command_line.h"
#include "tests/support/fake_hub.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// The command line takes its flags as people type them.
class TypedFlagsTest : public QObject {
    Q_OBJECT

    /// What it prints, errors and all.
    static std::string cli(const QStringList& arguments, const QByteArray& input = {}) {
        const CommandLine::Outcome outcome = CommandLine(arguments).finish(input);
        return outcome.output + outcome.errors;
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

    void refreshingReachesAnAdapterAndTheBaseThatItNames() {
        const TemporaryFolder folder;
        FakeHub hub;
        hub.addFolder(fixture("models/llama"));
        const ScopedVariables variables({{"HF_ENDPOINT", hub.endpoint()},
                                         {"HF_HUB_CACHE", utf8(folder.path() / "cache")},
                                         {"HF_HUB_OFFLINE", "0"}});
        const auto exported = [](const QStringList& more) {
            return FakeHub::serveDuring([&] { return cli(QStringList{"export", "--to", "python"} + more); });
        };
        const std::filesystem::path adapter = folder.path() / "adapter";
        std::filesystem::copy(fixture("adapters/plain"), adapter);
        editFile(adapter / "adapter_config.json", R"("llama")", R"("a/base")");
        VERIFY_CONTAINS(exported({argumentFor(adapter)}), FakeHub::commit);
        hub.newestCommit = QByteArray(40, 'a');
        VERIFY_CONTAINS(exported({argumentFor(adapter), "--refresh"}), std::string(40, 'a'));

        hub.files.clear();
        hub.addFolder(fixture("adapters/plain"));
        const QStringList chosen{argumentFor(fixture("models/llama")), "--adapter", "a/lora"};
        VERIFY_CONTAINS(exported(chosen), std::string(40, 'a'));
        hub.newestCommit = QByteArray(40, 'b');
        VERIFY_CONTAINS(exported(chosen + QStringList{"--refresh"}), std::string(40, 'b'));
        VERIFY_CONTAINS(exported({chosen.front(), "--refresh"}), "nothing to refresh");
    }

    void aPromptThatNoPlanHasRoomForIsRefusedBeforeItsEndIsRead() {
        const TemporaryFolder folder;
        const std::filesystem::path model = copyOfModel("t5", folder.path());
        std::filesystem::copy(fixture("tokenizers/llama2.json"), model / "tokenizer.json");
        // T5 has no limit of positions. Tokenizing it all would find ids that this model lacks.
        const QByteArray prompt = QByteArray("word ").repeated(200'000);
        VERIFY_CONTAINS(
            cli({"run", argumentFor(model), "--prompt-file", "-", "--max-memory", "0=0,cpu=32MiB"}, prompt),
            "far more than any plan has room for");
    }
};

LAYERLANE_SUITE(TypedFlagsTest)

}  // namespace layerlane::test

#include "typed_flags_test.moc"
