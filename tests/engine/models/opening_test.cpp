#include <QStringEncoder>

#include <fstream>

#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/planners/planner.h"
#include "tests/core/toy_outline.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// The forms that tests/reference/make_checkpoints.py writes, opened as models.
class OpeningTest : public GpuSuite {
    Q_OBJECT

    static at::Tensor recorded(const std::string& folder, const char* name) {
        return readTensor(
            readSafetensors(fixture("checkpoints/" + folder + "/expected.safetensors")).at(name));
    }

    static at::Tensor logitsOf(OpenModel& model, const Placement& placement, int64_t tokens = 14) {
        return generate(model, {{"", placement}},
                        {recorded("plain", "input_ids").slice(1, 0, tokens), {}, 0, true})
            .logits;
    }

    static at::Tensor logitsAt(const std::filesystem::path& path, const std::string& dtype = "float32") {
        OpenModel model({ModelReference::Kind::Path, utf8(path), dtype});
        return logitsOf(model, Placement::disk());
    }

    static at::Tensor plainLogits() { return logitsAt(fixture("checkpoints/plain")); }

private Q_SLOTS:
    void thePlainFormGivesTransformersLogits() {
        VERIFY_CLOSE(plainLogits(), recorded("plain", "logits"), 1e-4);
    }

    void everyFormGivesThePlainLogitsOnEveryLane_data() {
        QTest::addColumn<std::string>("name");
        for (const char* name :
             {"files/zip.bin", "files/legacy.bin", "files/views.pt", "files/views_legacy.pt",
              "files/deflated.bin", "files/whole_module.pt", "files/lightning.ckpt", "files/deepspeed.pt",
              "files/parallel_compiled.pth", "files/fsdp.pt", "files/misaligned.safetensors",
              "files/float64.safetensors", "sharded_bin", "sharded_bin/pytorch_model-00002-of-00002.bin",
              "variant", "offload"}) {
            QTest::newRow(name) << std::string(name);
        }
    }

    void everyFormGivesThePlainLogitsOnEveryLane() {
        QFETCH(const std::string, name);
        const Warnings warnings;
        OpenModel plain(checkpointModel("plain"));
        OpenModel model(checkpointModel(name, "float32"));
        QCOMPARE(model.outline().tiedGroups().size(), 1);
        for (const Placement& placement :
             {Placement::cpu(), Placement::disk(), Placement::gpu(0), Placement::disk(gpuLane(1))})
            QVERIFY(logitsOf(model, placement).equal(logitsOf(plain, placement)));
        QCOMPARE(warnings.text, "");
    }

    void quantisedFormsGiveTheLogitsOfTheirPlainTwins() {
        for (const std::string name : {"bitsandbytes", "bitsandbytes_gpt2", "fp8", "fp8_ragged"}) {
            const Warnings warnings;
            OpenModel model(checkpointModel(name));
            const at::Tensor expected = recorded(name + "/plain", "logits");
            for (const int64_t tokens : {1, 14}) {
                const at::Tensor resident = logitsOf(model, Placement::cpu(), tokens);
                VERIFY_CLOSE(resident, expected.slice(1, 0, tokens), 1e-4);
                QVERIFY(logitsOf(model, Placement::disk(), tokens).equal(resident));
                const at::Tensor onCard = logitsOf(model, Placement::gpu(0), tokens);
                VERIFY_CLOSE(onCard, expected.slice(1, 0, tokens), 1e-4);
                QVERIFY(logitsOf(model, Placement::disk(Lane::gpu(0)), tokens).equal(onCard));
            }
            QCOMPARE(warnings.text, "");
        }
    }

    void aQuantisedConfigAloneHasItsCheckpointsSize() {
        const TemporaryFolder parent;
        for (const std::string name : {"bitsandbytes", "fp8"}) {
            int64_t stored = 0;
            for (const auto& [tensor, location] :
                 readCheckpoint(fixture("checkpoints/" + name + "/model.safetensors")))
                stored += tensor.ends_with("weight_format") ? 0 : location.bytes;
            const auto folder = copyOfCheckpoint(name, parent.path());
            std::filesystem::remove(folder / "model.safetensors");
            QCOMPARE(OpenModel(ModelReference::parse(utf8(folder))).outline()[rootModule].bytes, stored);
        }
    }

    void anythingElseIsATreeThatCanBePlannedAndExported() {
        const std::map<std::string, std::string> reasons{
            {"gemma", R"("gemma", which is not built in)"},
            {"../quantised/gptq_3_bits", "quantised by GPTQ in 3 bits"},
            {"diffusers", "a diffusers pipeline"},
            {"small/views.pt", "config.json is missing"},
            {"small/offloaded", "config.json is missing"},
            {"plain/expected.safetensors", "holds none of the tensors"}};
        const Machine machine = toyMachine({{Lane::gpu(0), gibibyte}, {Lane::cpu(), gibibyte}});
        for (const auto& [name, reason] : reasons) {
            OpenModel model(checkpointModel(name));
            VERIFY_THROWS(InputError, reason, model.dispatcher());
            VERIFY_CONTAINS(join(model.summary().unknowns, " "), "names");
            const Outline& outline = model.outline();
            if (const auto facts = fixture("checkpoints/" + name + "/facts.json"); isFile(facts)) {
                COMPARE_JSON(outline[rootModule].parameters, readJsonFile(facts)["parameters"]);
                COMPARE_JSON(outline[rootModule].bytes, readJsonFile(facts)["bytes"]);
            }
            for (const Strategy strategy : {Strategy::Fastest, Strategy::Balanced}) {
                PlanRequest request = PlanRequest::of({.context = 32});
                request.strategy = strategy;
                const Layout layout(outline, makePlan(outline, machine, request));
                QVERIFY(Fit(layout, machine, request.fitShape).fits());
                const PlanExportRequest exporting{
                    layout, machine, {}, model.reference(), model.summary().dtype};
                VERIFY_CONTAINS(join(exportPlan(PlanFormat::Python, exporting).notes, " "), "names");
                VERIFY_CONTAINS(exportPlan(PlanFormat::LlamaCpp, exporting).text, "-ngl");
            }
        }
    }

    void anUnknownDecoderHasTransformersModulesAndCache() {
        const OpenModel model(checkpointModel("gemma"));
        const Json facts = readJsonFile(fixture("checkpoints/gemma/facts.json"));
        std::set<std::string> weighted;
        int64_t cache = 0;
        for (const OutlineModule& module : model.outline().modules()) {
            if (!module.tensors.empty()) weighted.insert(module.path);
            cache += module.demands.cacheBytesPerToken;
        }
        QCOMPARE(weighted, facts["weighted_modules"].get<std::set<std::string>>());
        COMPARE_JSON(cache, facts["cache_bytes_per_token"]);
        std::vector<std::string> layers;
        for (const ModuleId layer : model.outline().layers()) layers.push_back(model.outline()[layer].path);
        QCOMPARE(join(layers, " "), "model.embed_tokens model.layers.0 model.layers.1 model.norm lm_head");
    }

    void aGgufThatIsNotBuiltInHasItsTrueSizeAndCache() {
        const TemporaryFolder folder;
        AtomicFile copy(folder.path() / "other.gguf");
        copy.write(QByteArray::fromStdString(bytesOfFile(fixture("checkpoints/gguf/llama.gguf")))
                       .replace("llama", "other")
                       .toStdString());
        copy.commit();
        const OpenModel model(ModelReference::parse(utf8(folder.path())));
        VERIFY_CONTAINS(model.summary().whyItCannotRun,
                        R"('general.architecture' is "other", which is not built in)");
        const Json facts = readJsonFile(fixture("checkpoints/gguf/facts.json"));
        int64_t bytes = 0;
        for (const Json& tensor : facts["llama.gguf"]) bytes += tensor[0].get<int64_t>();
        const Fit fit(Layout(model.outline(), {{"", Placement::cpu()}}),
                      toyMachine({{Lane::cpu(), gibibyte}}), {1, 100});
        QCOMPARE(fit.lanes().at(Lane::cpu()).weights, bytes);
        // Three blocks' keys and values, each one head of eight 16-bit numbers. llama.cpp makes room for 256
        // tokens at a time.
        QCOMPARE(fit.lanes().at(Lane::cpu()).cache, 256 * 3 * 2 * 8 * 2);
        QCOMPARE(model.summary().positionLimit, 1024);
    }

    void aSettingOrAClassThatIsNotBuiltInStillOpens() {
        const TemporaryFolder parent;
        const auto folder = copyOfCheckpoint("plain", parent.path());
        const auto why = [&] {
            return OpenModel(ModelReference::parse(utf8(folder))).summary().whyItCannotRun;
        };
        editFile(folder / "config.json", "\"tie_word_embeddings\": true", "\"tie_word_embeddings\": false");
        VERIFY_THROWS(InputError, "lacks 'lm_head.weight'", why());
        editFile(folder / "config.json", "LlamaForCausalLM", "OtherForCausalLM");
        VERIFY_CONTAINS(why(), "names another class than LlamaForCausalLM");
        editFile(folder / "config.json", "\"default\"", "\"spiral\"");
        VERIFY_CONTAINS(why(), R"("spiral", which is not built in)");
    }

    void filesAsPeopleHaveThemGiveTheSameLogits() {
        const TemporaryFolder parent;
        const auto folder = copyOfCheckpoint("sharded_bin", parent.path() / pathFromUtf8("my models/模型 é"));
        editFile(folder / "config.json", "{", R"({"a": NaN, "b": [-Infinity, Infinity],)");
        for (const auto encoding : {QStringEncoder::Utf8, QStringEncoder::Utf16LE, QStringEncoder::Utf16BE}) {
            for (const char* name : {"config.json", "pytorch_model.bin.index.json"}) {
                const QString text =
                    QString::fromStdString(readTextFile(folder / name)).remove('\r').replace("\n", "\r\n");
                writeTextFile(
                    folder / name,
                    QByteArray(QStringEncoder(encoding, QStringEncoder::Flag::WriteBom)(text)).toStdString());
            }
            QVERIFY(logitsAt(folder).equal(plainLogits()));
        }

        // As the Hub's cache has them, and with nowhere to write.
        SKIP_WITHOUT_LINKS();
        const auto cache = parent.path() / "models--owner--name";
        createFolder(cache / "snapshots/abc");
        createFolder(cache / "refs");
        writeTextFile(cache / "refs/main", "abc");
        for (const auto& entry : std::filesystem::directory_iterator(folder))
            std::filesystem::create_symlink(entry.path(), cache / "snapshots/abc" / entry.path().filename());
        const auto written = std::filesystem::last_write_time(folder);
        std::filesystem::permissions(folder, std::filesystem::perms::owner_write,
                                     std::filesystem::perm_options::remove);
        QVERIFY(logitsAt(cache).equal(plainLogits()));
        QVERIFY(logitsAt(cache / "snapshots/abc/pytorch_model-00001-of-00002.bin").equal(plainLogits()));
        QVERIFY(std::filesystem::last_write_time(folder) == written);
        std::filesystem::permissions(folder, std::filesystem::perms::owner_write,
                                     std::filesystem::perm_options::add);
    }

    void aFileThatChangesDuringARunStopsIt() {
        const TemporaryFolder parent;
        const auto file = copyOfCheckpoint("plain", parent.path()) / "model.safetensors";
        std::filesystem::last_write_time(file,
                                         std::filesystem::last_write_time(file) - std::chrono::hours(1));
        OpenModel model(ModelReference::parse(utf8(file)));
        addLambdaHook(model.module().module("model.layers.1")).before = [&](Arguments&) {
            std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(-1, std::ios::end)
                << 'x';
        };
        VERIFY_THROWS(InputError, "model.safetensors has changed since it was opened",
                      logitsOf(model, Placement::disk()));
    }

    void aFileThatVanishesDuringARunIsWarnedOfAndStillRead() {
        const TemporaryFolder parent;
        const auto file = copyOfCheckpoint("plain", parent.path()) / "model.safetensors";
        OpenModel model(ModelReference::parse(utf8(file)));
        addLambdaHook(model.module().module("model.layers.1")).before = [&](Arguments&) {
            std::filesystem::remove(file);
        };
        const Warnings warnings;
        QVERIFY(logitsOf(model, Placement::disk()).equal(plainLogits()));
        VERIFY_CONTAINS(warnings.text, "model.safetensors has been deleted or replaced");
        QCOMPARE(std::ranges::count(warnings.text, '\n'), 1);
    }
};

LAYERLANE_SUITE(OpeningTest)

}  // namespace layerlane::test

#include "opening_test.moc"
