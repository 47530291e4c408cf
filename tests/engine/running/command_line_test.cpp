#include "tests/engine/command_line.h"

#include <future>

#include "core/base/platform/system.h"
#include "core/checkpoint/formats/checkpoint.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "tests/engine/support.h"
#include "tests/support/fake_hub.h"

namespace layerlane::test {

class CommandLineTest : public QObject {
    Q_OBJECT

    using Outcome = CommandLine::Outcome;

    /// In a folder that holds copies of the gpt2 and llama fixtures.
    Outcome cli(const QString& arguments, const QByteArray& input = {}) const {
        return CommandLine(folder_->path(), arguments).finish(input);
    }

    std::filesystem::path file(const char* name) const { return folder_->path() / name; }

    std::unique_ptr<TemporaryFolder> folder_;

private Q_SLOTS:
    void init() {
        folder_ = std::make_unique<TemporaryFolder>();
        for (const char* name : {"gpt2", "llama"}) copyOfModel(name, folder_->path());
    }

    void inspectCountsTiedWeightsOnce() {
        Json report = cli("inspect gpt2 --json --dtype float16").json();
        const int block = 2 * 32 + (16 * 48 + 48) + (16 * 16 + 16) + (16 * 28 + 28) + (28 * 16 + 16);
        const int parameters = 53 * 16 + 64 * 16 + 2 * block + 32;
        COMPARE_JSON(report["parameters"], parameters);
        COMPARE_JSON(report["bytes"], 2 * parameters);
        QCOMPARE(dumpJson(report["tied"]), R"([["transformer.wte.weight","lm_head.weight"]])");
        QCOMPARE(dumpJson(report["modules"].back()),
                 R"({"path":"lm_head","class":"Linear","types":["fp16"],"parameters":848,"bytes":1696})");
        VERIFY_CONTAINS(cli("inspect gpt2/model.safetensors").output, "transformer.h.0.attn.c_attn");
    }

    void aConfigAloneIsPlannedInFourBits() {
        createFolder(file("alone"));
        writeTextFile(
            file("alone/config.json"),
            R"({"model_type": "mixtral", "architectures": ["MixtralForCausalLM"], "dtype": "bfloat16",
                          "hidden_size": 512, "intermediate_size": 288, "num_hidden_layers": 2, "vocab_size": 100,
                          "num_attention_heads": 8, "num_key_value_heads": 8, "num_local_experts": 4})");
        const QString flags = " alone --simulate-gpus 0 --store-as q4_k,lm_head=q6_k";
        const Json report = cli("plan --json" + flags).json();
        std::map<std::string, Json> stored;
        for (const Json& module : report.at("predicted").at("modules")) {
            const auto path = module.at("path").get<std::string>();
            stored[path.ends_with("experts.3") ? "expert" : path] =
                Json::array({module.at("types"), module.at("bytes")});
        }
        COMPARE_JSON(stored["lm_head"], Json::array({Json::array({"Q6_K"}), 100 * 2 * 210}));
        // The rows of its last matrix are not whole blocks of 256.
        COMPARE_JSON(stored["expert"],
                     Json::array({Json::array({"Q4_K", "Q5_0"}), 2 * 288 * 2 * 144 + 512 * 9 * 22}));
        VERIFY_CONTAINS(cli("plan" + flags).output, "Q4_K, Q5_0");
        VERIFY_CONTAINS(cli("export --to csv" + flags).output, ",Q6_K,42000,");
    }

    void anAdapterIsChosenKeptOrMerged() {
        std::filesystem::copy(fixture("adapters/plain"), file("lora"));
        const auto tokensOf = [this](const QString& model) {
            return dumpJson(
                cli("run --input-ids 5,6,7 --max-new-tokens 8 --json " + model).json().at("token_ids"));
        };
        const std::string adapted = tokensOf("llama --adapter lora");
        QVERIFY(tokensOf("lora --adapter none") != adapted);
        QCOMPARE(tokensOf("lora"), adapted);
        // transformers would lose the adapter in a layer that it offloads.
        writeTextFile(file("offloading.json"), R"({"": "cpu", "model.layers.1": "disk"})");
        const Outcome offloading = cli("export lora --to accelerate --device-map offloading.json");
        QVERIFY(offloading.status == 2 && offloading.output.empty());
        QCOMPARE(cli("export lora --to accelerate --max-memory 0=0").status, 0);
        QCOMPARE(cli("save lora --merge-adapter -o merged").status, 0);
        QVERIFY(!isFile(file("merged/adapter_config.json")));
        QCOMPARE(tokensOf("merged"), adapted);
    }

    void otherKindsOfModelTakeTheirOwnInputs() {
        for (const char* name : {"vit", "whisper", "bert_classifier"}) copyOfModel(name, folder_->path());
        for (const char* name : {"clock.png", "speech.wav"})
            std::filesystem::copy(fixture("hub") / name, file(name));
        const Outcome pictures = cli("run --image clock.png --image clock.png vit --json");
        QCOMPARE(pictures.json()["samples"].size(), 2);
        QCOMPARE(pictures.json()["answers"][0].size(), 3);
        VERIFY_CONTAINS(cli("run whisper --audio speech.wav --max-new-tokens 2").output,
                        "Stopped at the limit of new tokens. Decoded greedily, in ");
        const Json transcript = cli("run whisper --json").json();
        COMPARE_JSON(transcript["stop_reason"], Json("length"));
        QCOMPARE(transcript["token_ids"].size(), 48U);  // It fills the positions that the model has.
        VERIFY_CONTAINS(cli("run vit --prompt Hello").errors,
                        "--prompt does not suit this model, which is for image-classification. Use --image.");
        QCOMPARE(cli("run gpt2 --audio speech.wav").status, 2);
        QCOMPARE(cli("run vit --image speech.wav").status, 2);

        const Outcome fused =
            cli("run bert_classifier --inputs bert_classifier/inputs.safetensors --fuse --json "
                "--outputs out.safetensors -o fused.layerlane");
        COMPARE_JSON(fused.json()["fused"], true);
        VERIFY_CLOSE(readTensor(readSafetensors(file("out.safetensors")).at("logits")),
                     expectedTensor("bert_classifier", "logits"), 1e-4);
        COMPARE_JSON(cli("run fused.layerlane --input-ids 3,4 --json").json()["fused"], true);
        COMPARE_JSON(cli("run fused.layerlane --input-ids 3,4 --json --no-fuse").json()["fused"], false);
        VERIFY_CONTAINS(cli("run gpt2 --input-ids 1 --fuse").errors, "nothing left to fuse");
        for (const char* name : {"vit", "whisper", "bert_classifier"})
            QCOMPARE(cli(QString("export %1 --to python").arg(name)).status, 0);
    }

    void anExportedGraphIsInspectedPlannedRunAndVerified() {
        for (const char* name : {"unet", "small"})
            std::filesystem::copy(fixture("graphs") / name, file(name));
        COMPARE_JSON(cli("inspect unet/model.pt2 --json").json()["inputs"][0],
                     "sample: float32 [batch, 4, 8, 8]");
        const auto plannedPeak = [&](const QString& sizes) {
            return cli("plan unet --json " + sizes).json()["predicted"]["peak_bytes"]["cpu"].get<int64_t>();
        };
        QCOMPARE(plannedPeak("--max-memory 0=0 --inputs unet/inputs.safetensors"),
                 plannedPeak("--max-memory 0=0 --batch 3"));

        writeTextFile(file("map.json"), R"({"": 0, "mid_block": "disk", "up_blocks": 1})");
        const QString placed =
            " unet --inputs unet/inputs.safetensors --device-map map.json --simulate-gpus 1GiB,1GiB";
        const Outcome ran = cli("run --outputs out.safetensors -o unet.layerlane" + placed);
        VERIFY_CONTAINS(ran.output, "sample: float32 [3, 4, 8, 8]");
        VERIFY_CLOSE(readTensor(readSafetensors(file("out.safetensors")).at("sample")),
                     readTensor(readSafetensors(file("unet/expected.safetensors")).at("sample")), 1e-4);
        VERIFY_CONTAINS(cli("run unet.layerlane").output, "sample: float32 [3, 4, 8, 8]");
        QCOMPARE(cli("verify" + placed).status, 0);
        VERIFY_CONTAINS(cli("run unet --prompt Hello").errors, "Use --inputs");

        QCOMPARE(cli("plan small/custom.pt2").status, 0);
        const Outcome refused = cli("run small/custom.pt2");
        QCOMPARE(refused.status, 2);
        VERIFY_CONTAINS(refused.errors, "'mine.twice.default' in '1.0'");
    }

    void saveWritesShardsAndSaysWhatItLeftOut() {
        Json report = cli("save gpt2 -o out --dtype bfloat16 --max-shard-size 8KB --json").json();
        QCOMPARE(dumpJson(report["files"]),
                 R"(["config.json","model-00001-of-00002.safetensors",)"
                 R"("model-00002-of-00002.safetensors","model.safetensors.index.json"])");
        QCOMPARE(dumpJson(report["dropped"]), R"(["lm_head.weight"])");
        COMPARE_JSON(cli("inspect out --json").json()["bytes"], report["bytes"]);
    }

    void aHubModelIsPlannedWithoutItsWeightsAndDownloadedToRun() {
        FakeHub hub;
        hub.addFolder(file("llama"));
        const ScopedVariables variables({{"HF_ENDPOINT", hub.endpoint()},
                                         {"HF_HUB_CACHE", utf8(file("hub"))},
                                         {"HF_HUB_OFFLINE", "0"},
                                         {"HF_TOKEN", "secret"}});
        const auto online = [&](const QString& arguments) {
            return FakeHub::serveDuring([&] { return cli(arguments); });
        };
        const auto isWhole = [&] { return cli("list --json").json()["models"][0]["has_weights"] == true; };
        COMPARE_JSON(online("inspect owner/name@v1 --json").json(), cli("inspect llama --json").json());
        const Outcome planned = online("plan owner/name@v1 -o remote.layerlane");
        QCOMPARE(planned.status, 0);
        QVERIFY(!isWhole());
        const Outcome ran = online("run remote.layerlane --input-ids 1,2 --json");
        COMPARE_JSON(ran.json()["token_ids"], cli("run llama --input-ids 1,2 --json").json()["token_ids"]);
        QVERIFY(isWhole());
        VERIFY_CONTAINS(cli("list").output, "owner/name@v1");
        const std::string everything =
            readTextFile(file("remote.layerlane")) + planned.errors + ran.errors + ran.output;
        QCOMPARE(everything.find("secret"), std::string::npos);
    }

    void tokenizeNeedsNoWeights() {
        std::filesystem::remove(file("gpt2/model.safetensors"));
        std::filesystem::copy(fixture("tokenizers/llama2.json"), file("gpt2/tokenizer.json"));
        COMPARE_JSON(cli("tokenize gpt2 --json --prompt </s>").json()["token_ids"].front(), 1);
        // The demo spells with one token for each byte, and 256 for a space.
        QCOMPARE(cli(R"(tokenize demo --prompt "A é")").output, "65,256,195,169\n");
    }

    void runMatchesTransformersUnderADeviceMap() {
        writeTextFile(file("map.json"), R"({"model.layers.0": 1, "model.layers.1": "disk", "": "cpu"})");
        saveTensors(file("in.safetensors"), {{"input_ids", expectedTensor("llama", "input_ids")}});
        const QString run =
            "run llama --json --inputs in.safetensors --device-map map.json --simulate-gpus 8MiB,8MiB "
            "--outputs out.safetensors ";
        QCOMPARE(cli(run + "--max-new-tokens 0").status, 0);
        VERIFY_CLOSE(readTensor(readSafetensors(file("out.safetensors")).at("logits")),
                     expectedTensor("llama", "logits"), 1e-4);

        Json report = cli(run + "--max-new-tokens 9 --threads 1 --trace trace.json").json();
        QVERIFY(at::tensor(report["token_ids"].get<std::vector<int64_t>>(), at::kLong)
                    .equal(expectedTensor("llama", "sequences")[0]));
        QCOMPARE(readSafetensors(file("out.safetensors")).at("logits").shape,
                 (std::vector<int64_t>{2, 11 + 8, 53}));
        COMPARE_JSON(report["figures"], "simulated");
        for (const char* key : {"prefill_seconds", "seconds_per_token", "disk_bytes_per_token"})
            QVERIFY2(report[key] > 0, key);
        QVERIFY(report["peak_bytes"]["1"] > 0 && report["peak_bytes"]["cpu"] > 0);
        Json layer = *std::ranges::find(report["modules"], "model.layers.1",
                                        [](const Json& module) { return module["path"]; });
        COMPARE_JSON(layer["lane"], "disk");
        COMPARE_JSON(layer["runs_on"], "1");
        for (const char* key : {"compute_seconds", "wait_seconds", "peak_bytes"})
            QVERIFY2(layer[key] > 0, key);
        COMPARE_JSON(readJsonFile(file("trace.json"))["traceEvents"].back()["args"]["step"], 8);
    }

    void aPlannedProjectRunsWithinItsBudget() {
        Json plan = cli("plan demo --json --threads 1 --max-memory cpu=60MiB --context 64 --draft off -o "
                        "demo.layerlane")
                        .json();
        if (plan["budget_bytes"].size() > 1) QSKIP("A real GPU takes the whole demo.");
        COMPARE_JSON(plan["fits"], true);
        COMPARE_JSON(plan["device_map"]["model.embed_tokens"], "disk");
        QVERIFY(plan["lanes"]["cpu"]["weight_bytes"] > 30 * mebibyte && plan["longest_context"] >= 64);
        QVERIFY(plan["predicted"]["seconds_per_token"] > 0 && plan["predicted"]["prefill_seconds"] > 0);

        Json run = cli("run demo.layerlane --json --threads 1 --max-new-tokens 4").json();
        QVERIFY(run["peak_bytes"]["cpu"] <= plan["predicted"]["peak_bytes"]["cpu"]);
        QVERIFY(plan["predicted"]["peak_bytes"]["cpu"] <= 60 * mebibyte);
        COMPARE_JSON(run["disk_bytes_per_token"], plan["predicted"]["disk_bytes_per_token"]);
        COMPARE_JSON(run["text"], cli("run demo --json --threads 1 --max-new-tokens 4").json()["text"]);
    }

    void planTakesABudgetedGpuToExist() {
        QCOMPARE(dumpJson(cli("plan gpt2 --json --max-memory 0=8GiB,cpu=1GiB").json()["device_map"]),
                 R"({"":0})");
        VERIFY_CONTAINS(cli("plan gpt2 --simulate-gpus 0 --max-memory cpu=1KiB").output, "Does not fit");
    }

    void whenNothingFitsTheLeastThatWouldDoIsNamed() {
        const QString plan = "plan llama --simulate-gpus 0 --max-memory cpu=";
        VERIFY_CONTAINS(cli(plan + "1KiB").output, "The least that would do is --max-memory cpu=1MiB.");
        const int64_t least = cli(plan + "1KiB --json").json()["lanes"]["cpu"]["needed_bytes"];
        COMPARE_JSON(cli(plan + QString::number(least) + "B --json").json()["fits"], true);
    }

    void aPlanForAnotherMachineIsSavedExportedAndRehearsed() {
        Json plan = cli("plan llama --json --machine rtx-3060 -o box.layerlane").json();
        COMPARE_JSON(plan["predicted"]["rates"], "datasheet");
        COMPARE_JSON(plan["predicted"]["modules"][0]["path"], "");
        QCOMPARE(dumpJson(cli("export box.layerlane --to accelerate").json()), R"({"":0})");
        VERIFY_CONTAINS(cli("export box.layerlane --to llama.cpp").output, "-ngl 3 ");
        VERIFY_CONTAINS(cli("export box.layerlane --to csv --json").json()["text"].get<std::string>(),
                        "lm_head,Linear,0,0,float32,5088,");
        QCOMPARE(cli("run box.layerlane --input-ids 1").status, 0);
        cli("plan llama --simulate-gpus 8MiB --max-memory 0=1MiB -o small.layerlane");
        QVERIFY(cli("plan small.layerlane --json --machine t4").json()["budget_bytes"]["0"] > gibibyte);

        writeTextFile(file("split.py"), "{'': 'cpu', 'lm_head': 'disk'}");
        const Outcome split = cli("export gpt2 --to python --device-map split.py");
        VERIFY_CONTAINS(split.errors, "needs tied weights together");
        VERIFY_CONTAINS(split.output, "AutoModelForCausalLM.from_pretrained");
    }

    void ratesAreMeasuredOnceAndARunRefinesThem() {
        const QString flags = " --json --simulate-gpus 0 --max-new-tokens 4 --draft off";
        cli("plan demo" + flags);
        const Outcome run = cli("run demo -o run.layerlane" + flags);
        QVERIFY(run.errors.find("Measuring") == std::string::npos);
        COMPARE_JSON(run.json()["predicted"]["rates"], "measured");
        Json plan =
            cli(QString("plan run.layerlane --context %1").arg(run.json()["token_ids"].size()) + flags)
                .json();
        COMPARE_JSON(plan["predicted"]["rates"], "refined");
        QCOMPARE_LT(std::abs(plan["predicted"]["seconds_per_token"].get<double>() /
                                 run.json()["seconds_per_token"].get<double>() -
                             1),
                    0.1);

        COMPARE_JSON(cli("plan run.layerlane --dtype bfloat16" + flags).json()["predicted"]["rates"],
                     "measured");

        for (const auto& entry : std::filesystem::directory_iterator(ownCacheFolder() / "rates"))
            writeTextFile(entry.path(), "{");
        COMPARE_JSON(cli("plan gpt2" + flags).json()["predicted"]["rates"], "typical");
    }

    void twoProcessesShareTheConvertedWeights() {
        const QString run = "run llama --json --input-ids 1,2 --simulate-gpus 0 --store-as int8";
        writeTextFile(file("disk.json"), R"({"": "disk"})");
        auto other =
            std::async(std::launch::async, [&] { return cli(run + " --device-map disk.json --no-profile"); });
        const Outcome ours = cli(run + " --device-map disk.json --disk-reads buffered");
        Json theirs = other.get().json();
        QVERIFY(ours.errors.find("warning") == std::string::npos && theirs["modules"].empty());
        COMPARE_JSON(ours.json()["token_ids"], theirs["token_ids"]);
        COMPARE_JSON(cli(run).json()["token_ids"], theirs["token_ids"]);
    }

    void aDeviceMapMayComeThroughAPipe() {
        if (!isFolder("/dev")) QSKIP("This system has no /dev/stdin.");
        COMPARE_JSON(
            cli("plan gpt2 --json --device-map /dev/stdin", R"({"": "disk"})").json()["device_map"][""],
            "disk");
    }

    void theDemoIsLabelledAndPrintsItsTable() {
        const Outcome outcome = cli("run demo --max-new-tokens 2");
        for (const char* part : {"random weights", "disk wait", "model.layers.11 ", "measured"})
            VERIFY_CONTAINS(outcome.output, part);
    }

    void verifyRunsAReleasedProject() {
        const Outcome outcome =
            cli(QString("verify --json \"%1\"").arg(utf8(fixture("projects/version-1.layerlane")).c_str()));
        QCOMPARE(outcome.status, 0);
        COMPARE_JSON(outcome.json()["steps"], 4);
    }

    void notANumberInTheWeightsIsReportedAndBreaksNoJson() {
        const std::filesystem::path weights = file("gpt2/model.safetensors");
        std::string bytes = InputFile(weights).readString(0, InputFile(weights).size());
        writeTextFile(weights, bytes.replace(bytes.size() - 4, 4, "\xFF\xFF\xFF\xFF"));
        const Outcome outcome = cli("run gpt2 --json --input-ids 1");
        COMPARE_JSON(outcome.json()["non_finite_logits"], true);
        VERIFY_CONTAINS(outcome.errors, "hold NaN");
        const Outcome verified = cli("verify gpt2 --input-ids 1");
        VERIFY_CONTAINS(verified.errors, "hold NaN");
        QVERIFY(outcome.status == 1 && verified.status == 1);
    }

    void serveKeepsStrayOutputOffItsChannel() {
        // MKL then prints a line for every product in the prompt's attention.
        qputenv("MKL_VERBOSE", "1");
        const Outcome outcome = cli(
            "serve",
            R"({"protocol":1,"id":7,"type":"run","model":{"path":"gpt2"},"machine":{"simulated_gpus":["64MiB"]},)"
            R"("plan":{"":{"lane":"0"}},"workload":{"input_ids":[1,2],"max_new_tokens":2}})"
            "\n");
        qunsetenv("MKL_VERBOSE");
        QCOMPARE(outcome.status, 0);
        std::vector<std::string> types;
        for (const std::string& line : split(trimmed(outcome.output), '\n'))
            types.push_back(parseJson(line, line)["type"]);
        QCOMPARE(types.front(), "hello");
        QCOMPARE(types.back(), "finished");
        if (at::hasMKL()) VERIFY_CONTAINS(outcome.errors, "MKL_VERBOSE");
    }

    void badInputExitsWith2_data() {
        QTest::addColumn<QString>("message");
        const auto row = [](const char* arguments, const char* message) {
            QTest::newRow(arguments) << message;
        };
        row("fly", "'fly' is not a command");
        row("run", "MODEL is required");
        row("inspect ./absent", "absent does not exist");
        row("inspect llama", "is truncated");
        row("inspect broken.layerlane", "broken.layerlane is not valid JSON");
        row("plan gpt2 --max-memory cpu=lots", "--max-memory: 'lots' is not a size");
        row("plan gpt2 --machine rtx-1", "--machine: 'rtx-1' is neither");
        row("plan gpt2 --store-as int4", "--store-as: 'int4' names no precision");
        row("save gpt2 -o ./gpt2/", "one of the model's own files");
        row("save gpt2 -o out --max-shard-size big", "--max-shard-size: 'big' is not a size");
        row("save gpt2 -o gpt2/config.json/out", "Cannot create the folder");
        row("save gpt2 -o out --device-map typo.json", "typo.json names 'lm_heads'");
        row("export gpt2 --to onnx", "--to");
        row("plan gpt2 --context 65", "limit of 64 positions");
        row("plan gpt2 -o gpt2/config.json", "End it with .layerlane");
        row("run gpt2 --prompt <empty>", "The prompt is empty");
        row("run gpt2 --prompt hello", "tokenizer.json is missing");
        row("run gpt2 --input-ids 1,53", "token id 53, which is outside the model's vocabulary");
        row("run gpt2 --input-ids 1,x", "'x' is not a token id");
        row("run gpt2 --input-ids 1,2 --max-new-tokens 64", "Ask for at most 63 new tokens");
        row("run gpt2 --input-ids 1 --device-map typo.json", "typo.json names 'lm_heads'");
        row("run gpt2 --input-ids 1 --outputs absent/out", "Cannot write absent/out");
        row("run gpt2 --input-ids 1 --outputs ./gpt2/model.safetensors", "one of the model's own files");
        row("run gpt2 --input-ids 1 --max-memory cpu=1KiB", "does not fit");
        row("run gpt2 --inputs gpt2/model.safetensors", "no tensor called 'input_ids'");
        row("run gpu.layerlane --input-ids 1", "gpu.layerlane needs GPU 63");
    }

    void badInputExitsWith2() {
        QFETCH(const QString, message);
        std::filesystem::resize_file(
            file("llama") / shardNames(file("llama/model.safetensors.index.json")).back(), 2000);
        writeTextFile(file("broken.layerlane"), "{");
        writeTextFile(file("typo.json"), R"({"": "cpu", "lm_heads": "disk"})");
        writeTextFile(file("gpu.layerlane"),
                      R"({"format": "layerlane-project", "version": 1, "model": {"path": "gpt2"},
                                                 "plans": [{"name": "a", "placements": {"": {"lane": 63}}}]})");
        const Outcome outcome = cli(QTest::currentDataTag());
        VERIFY_CONTAINS(outcome.errors, message.toStdString());
        QCOMPARE(outcome.status, 2);
        QCOMPARE(outcome.output, "");
        QCOMPARE(std::ranges::count(outcome.errors, '\n'), 1);
    }
};

LAYERLANE_SUITE(CommandLineTest)

}  // namespace layerlane::test

#include "command_line_test.moc"
