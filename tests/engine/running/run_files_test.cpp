#include "core/base/platform/shared_files.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/batches/tensor_spool.h"
#include "core/plan/project/project.h"
#include "tests/engine/command_line.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// The files that the command line writes, and those that it must not.
class RunFilesTest : public QObject {
    Q_OBJECT

    CommandLine::Outcome cli(const QString& arguments) const {
        return CommandLine(folder_->path(), arguments).finish();
    }
    std::filesystem::path file(const std::string& name) const { return folder_->path() / name; }
    at::Tensor saved(const std::string& name) const {
        return readTensor(readSafetensors(file("out.safetensors")).at(name));
    }

    std::map<std::filesystem::path, std::string> allFiles() const {
        std::map<std::filesystem::path, std::string> files;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_->path())) {
            if (entry.is_regular_file()) files[entry.path()] = bytesOfFile(entry.path());
        }
        return files;
    }

    std::unique_ptr<TemporaryFolder> folder_;

private Q_SLOTS:
    void init() {
        folder_ = std::make_unique<TemporaryFolder>();
        for (const char* name : {"gpt2", "llama"}) copyOfModel(name, folder_->path());
        saveTensors(file("in.safetensors"), {{"input_ids", expectedTensor("llama", "input_ids")}});
        writeTextFile(file("map.json"), R"({"": "cpu"})");
        writeTextFile(file("notes.txt"), "Mine");
        Project project;
        project.model = ModelReference::parse(utf8(file("llama")));
        project.workload.inputIds = {1, 2};
        project.plans = {{"default", {{"", Placement::cpu()}}}, {"other", {{"", Placement::disk()}}}};
        project.save(file("p.layerlane"));
    }

    void noOutputTakesAnotherFilesPlace_data() {
        QTest::addColumn<QString>("arguments");
        QTest::addColumn<QString>("reason");
        const auto row = [](const char* arguments, const char* reason) {
            QTest::newRow(arguments) << arguments << reason;
        };
        row("run p.layerlane --trace notes.txt", "is not a trace");
        row("run p.layerlane --outputs gpt2/model.safetensors", "is not a file of outputs");
        row("run p.layerlane --force --trace ./p.layerlane", "is the project");
        row("run p.layerlane --force --outputs q.layerlane -o q.layerlane", "where the project goes");
        row("run p.layerlane --outputs new --trace llama/../new", "where the outputs go");
        row("run llama --inputs in.safetensors --force --outputs in.safetensors", "the file of inputs");
        row("run p.layerlane --device-map map.json --trace map.json", "the device map");
        row("run p.layerlane --force --trace llama/config.json", "the model's own files");
        row("run p.layerlane --trace llama/tokenizer_config.json", "the model would be read from");
        row("plan gpt2 -o p.layerlane", "is a project for");
    }

    void noOutputTakesAnotherFilesPlace() {
        QFETCH(const QString, arguments);
        QFETCH(const QString, reason);
        const auto before = allFiles();
        const CommandLine::Outcome outcome = cli(arguments);
        VERIFY_CONTAINS(outcome.errors, reason.toStdString());
        QCOMPARE(outcome.status, 2);
        QVERIFY(allFiles() == before);
    }

    void anEarlierOutputOfTheSameKindIsReplaced() {
        QCOMPARE(cli("run p.layerlane --max-new-tokens 1 --force --outputs out.safetensors --trace notes.txt")
                     .status,
                 0);
        QCOMPARE(cli("run p.layerlane --max-new-tokens 3 --outputs out.safetensors --trace notes.txt").status,
                 0);
        QCOMPARE(saved("logits").size(1), 2 + 2);
        COMPARE_JSON(readJsonFile(file("notes.txt"))["traceEvents"].back()["args"]["step"], 2);
        QCOMPARE(cli("run p.layerlane --outputs notes.txt").status, 2);
        QCOMPARE(cli("run p.layerlane --trace out.safetensors").status, 2);
    }

    void aProjectKeepsItsOtherPlans() {
        writeTextFile(file("map.json"), R"({"": "cpu", "lm_head": "disk"})");
        VERIFY_CONTAINS(cli("plan llama --device-map map.json -o p.layerlane").errors, "called 'default 2'");
        QCOMPARE(cli("run llama --device-map map.json --input-ids 3 -o p.layerlane").status, 0);
        const Project project = Project::load(file("p.layerlane"));
        QCOMPARE(project.plans.size(), 3);
        QCOMPARE(project.active().name, "default 2");
        COMPARE_JSON(project.active().result["prompt_tokens"], 1);
    }

    void everySampleHasOneRowOfOutputs() {
        // Whatever the weights, these ids are what this tokenizer makes of these prompts.
        writeTextFile(file("llama/tokenizer.json"),
                      R"({"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "c": 2, "d": 3}, "merges": []},
                          "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
                          "decoder": {"type": "ByteLevel"}})");
        const at::Tensor ids = expectedTensor("llama", "input_ids")[0].contiguous();
        Project project = Project::load(file("p.layerlane"));
        project.workload.inputIds = {ids.const_data_ptr<int64_t>(),
                                     ids.const_data_ptr<int64_t>() + ids.numel()};
        project.workload.morePrompts = {"ab", "dab"};
        project.save(file("p.layerlane"));
        QCOMPARE(cli("run llama --input-ids 3,0,1 --max-new-tokens 2 --outputs out.safetensors").status, 0);
        const at::Tensor lastAlone = saved("logits")[0];

        const auto outcome =
            cli("run p.layerlane --batch 2 --repeats 2 --max-new-tokens 2 --outputs out.safetensors");
        QVERIFY2(outcome.status == 0, outcome.errors.c_str());
        const at::Tensor logits = saved("logits");
        QCOMPARE(logits.sizes().vec(), (std::vector<int64_t>{3, 11 + 1, 53}));
        VERIFY_CLOSE(logits[0].slice(0, 0, 11), expectedTensor("llama", "logits")[0], 1e-4);
        VERIFY_CLOSE(logits[2].slice(0, -4), lastAlone, 1e-4);
        const at::Tensor padding = at::tensor({0, 9, 8}, at::kLong).unsqueeze(1);
        QVERIFY(saved("attention_mask").equal(at::arange(12).ge(padding).to(at::kLong)));
    }

    void aFailedWriteCostsNothingElse() {
        // The names have been checked once there is output, and no file is finished before the project's lock
        // is had.
        std::optional<FileLock> lock(std::in_place, folder_->path(), [] {});
        CommandLine run(folder_->path(),
                        "run p.layerlane --max-new-tokens 3 --outputs out.safetensors -o p.layerlane");
        QVERIFY(run.waitForReadyRead(-1));
        createFolder(file("out.safetensors"));
        lock.reset();
        const CommandLine::Outcome outcome = run.finish();
        VERIFY_CONTAINS(outcome.errors, "out.safetensors");
        VERIFY_CONTAINS(outcome.output, "Peak memory");
        QCOMPARE(outcome.status, 1);
        QVERIFY(Project::load(file("p.layerlane")).active().result.contains("seconds_per_token"));
    }

    void aStoppedRunKeepsItsFigures() {
#ifdef _WIN32
        QSKIP("A process cannot be sent Ctrl+C on its own here.");
#else
        CommandLine run(folder_->path(),
                        "run p.layerlane --repeats 10000 --max-new-tokens 20 --trace trace.json "
                        "--outputs out.safetensors -o p.layerlane");
        // The prompt's two ids, and then two new ones.
        while (run.peek(run.bytesAvailable()).count(',') < 3) QVERIFY(run.waitForReadyRead(-1));
        run.terminate();
        const CommandLine::Outcome outcome = run.finish();
        QCOMPARE(outcome.status, -1);
        VERIFY_CONTAINS(outcome.output,
                        "Stopped. Figures so far are measured; times are for one generated token.");
        const Json result = Project::load(file("p.layerlane")).active().result;
        QVERIFY(result["stopped"] == true && result["seconds_per_token"] > 0);
        QVERIFY(!readJsonFile(file("trace.json"))["traceEvents"].empty());
        QVERIFY(!isFile(file("out.safetensors")));
#endif
    }

    void planAndRunAgreeOnFusing() {
        const QString flags = " llama --max-memory 0=0 --fuse --draft off --json --device-map map.json";
        const Json ran = cli("run -o fused.layerlane --max-new-tokens 0 --input-ids " +
                             QStringList(40, "1").join(',') + flags)
                             .json();
        const Json planned = cli("plan --context 40" + flags).json();
        COMPARE_JSON(planned["predicted"]["peak_bytes"], ran["predicted"]["peak_bytes"]);
        QVERIFY(ran["peak_bytes"]["cpu"] <= ran["predicted"]["peak_bytes"]["cpu"]);
        QVERIFY(Project::load(file("fused.layerlane")).active().fused);
        std::filesystem::remove(file("llama/model.safetensors"));
        COMPARE_JSON(cli("plan fused.layerlane --context 40 --json").json()["predicted"]["peak_bytes"],
                     ran["predicted"]["peak_bytes"]);
    }

    void aSpoolGivesBackWhatItTook() {
        TensorSpool spool(folder_->path());
        const std::vector tensors{at::scalar_tensor(2), at::zeros({0, 3}), at::arange(6).view({2, 3}).t(),
                                  at::arange(700000).view({100000, 7}).t(), at::ones({5}, at::kBool)};
        std::vector<TensorSpool::Entry> entries;
        entries.reserve(tensors.size());
        for (const at::Tensor& tensor : tensors) entries.push_back(spool.add(tensor));
        for (size_t index = 0; index < tensors.size(); ++index)
            QVERIFY(spool.read(entries[index]).equal(tensors[index]));
        QVERIFY(spool.read(entries[3][5]).equal(tensors[3][5]));
    }
};

LAYERLANE_SUITE(RunFilesTest)

}  // namespace layerlane::test

#include "run_files_test.moc"
