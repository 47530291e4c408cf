#include "core/checkpoint/folder/model_folder.h"
#include "core/dispatch/sources/tensor_files.h"
#include "tests/engine/toy_modules.h"
#include "tests/support/system_faults.h"

namespace layerlane::test {

/// That transformers loads what is saved is checked by tests/reference/check_with_peers.py.
class SaveTest : public SimulatedSuite {
    Q_OBJECT

    using Format = SaveOptions::Format;

    static std::map<std::string, at::Tensor> tensorsIn(const std::filesystem::path& folder) {
        std::map<std::string, at::Tensor> tensors;
        for (const auto& [name, location] : readCheckpoint(folder / ModelFolder(folder).findWeights().name))
            tensors[name] = readTensor(location);
        return tensors;
    }

    static bool areIdentical(const at::Tensor& a, const at::Tensor& b) {
        return a.scalar_type() == b.scalar_type() && a.sizes() == b.sizes() &&
               a.reshape(-1).view(at::kByte).equal(b.reshape(-1).view(at::kByte));
    }

    /// Every file and folder below it, with its bytes.
    static std::map<std::string, std::string> snapshotOf(const std::filesystem::path& folder) {
        std::map<std::string, std::string> files;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
            files[utf8(entry.path().lexically_relative(folder))] =
                entry.is_regular_file() ? bytesOfFile(entry.path()) : "";
        return files;
    }

private Q_SLOTS:
    void aTensorThatCannotBeReadIsNotDropped() {
        const TemporaryFolder folder;
        const Warnings warnings;
        const OpenModel model(checkpointModel("files/sparse.pt"));
        VERIFY_THROWS(InputError, "'mask' in a form that is not read", model.save({folder.path() / "copy"}));
    }

    void whatIsSavedHasTheSourcesTensors() {
        const std::map<std::string, std::string> twins{
            {"files/views.pt", "plain"}, {"files/lightning.ckpt", "plain"}, {"offload", "plain"},
            {"gemma", "gemma"},          {"bitsandbytes", "bitsandbytes"},  {"fp8_ragged", "fp8_ragged"}};
        for (const auto& [source, twin] : twins) {
            for (const Format format : {Format::Safetensors, Format::Torch}) {
                const TemporaryFolder folder;
                const SavedModel saved =
                    OpenModel(checkpointModel(source)).save({folder.path(), format, 900});
                QVERIFY(saved.files.size() > 3);
                auto tensors = tensorsIn(folder.path());
                if (twin == "plain" && format == Format::Torch)
                    QVERIFY(areIdentical(tensors.extract("lm_head.weight").mapped(),
                                         tensors.at("model.embed_tokens.weight")));
                const auto expected = tensorsIn(fixture("checkpoints/" + twin));
                QCOMPARE(tensors.size(), expected.size());
                for (const auto& [name, tensor] : expected)
                    QVERIFY2(areIdentical(tensors.at(name), tensor), name.c_str());
            }
        }
    }

    void tensorsThatTheModelDoesNotUseAreSavedToo() {
        const std::map<std::string, std::string> extras{{"bert", "bert.pooler.dense.weight"},
                                                        {"roberta", "cls.seq_relationship.weight"},
                                                        {"gpt2", "score.weight"}};
        for (const auto& [name, extra] : extras) {
            const TemporaryFolder folder;
            const auto source = copyOfModel(name, folder.path());
            auto expected = tensorsIn(source);
            expected[extra] = at::arange(32.0, at::kFloat).view({2, 16});
            saveTensors(source / "model.safetensors", {expected.begin(), expected.end()});
            const Warnings ofTheUnused;
            OpenModel(ModelReference::parse(utf8(source))).save({folder.path() / "saved"});
            const auto saved = tensorsIn(folder.path() / "saved");
            QVERIFY2(saved.contains(extra) && areIdentical(saved.at(extra), expected.at(extra)),
                     extra.c_str());
        }
    }

    void codeAndSettingsThatBelongToTheModelAreSavedWithIt() {
        const TemporaryFolder folder;
        const auto source = copyOfCheckpoint("gemma", folder.path());
        editFile(source / "config.json", "{", R"({"auto_map": {"AutoModel": "modeling_own.Own"},)");
        const std::map<std::string, std::string> files{
            {"modeling_own.py", "from .helpers import help"},
            {"helpers.py", "from . import deeper"},
            {"deeper.py", "pass"},
            {"tokenizer_config.json", R"({"auto_map": {"AutoTokenizer": ["tokenization_own.Own", null]}})"},
            {"tokenization_own.py", "VOCABULARY = 'own.tiktoken'"},
            {"own.tiktoken", "YQ== 0"},
            {"chat_template.jinja", "first"},
            {"additional_chat_templates/tools.jinja", "second"},
            {"modules.json", R"([{"path": ""}, {"path": "1_Pooling"}])"},
            {"1_Pooling/config.json", "{}"},
            {"quantize_config.json", "{}"}};
        for (const auto& [name, text] : files) {
            createFolder((source / name).parent_path());
            writeTextFile(source / name, text);
        }
        writeTextFile(source / "train.py", "pass");
        const Warnings ofTheCode;
        OpenModel(ModelReference::parse(utf8(source))).save({folder.path() / "saved"});
        for (const auto& [name, text] : files) QCOMPARE(bytesOfFile(folder.path() / "saved" / name), text);
        QVERIFY(!isFile(folder.path() / "saved/train.py"));
    }

    void anEarlierModelsFilesAreSetAsideAndNotLeftInForce() {
        const TemporaryFolder folder;
        std::filesystem::copy(fixture("adapters/plain"), folder.path());
        for (const char* name : {"chat_template.jinja", "generation_config.json", "notes.txt"})
            writeTextFile(folder.path() / name, "{}");
        const auto before = snapshotOf(folder.path());
        const Warnings warnings;
        QCOMPARE(OpenModel(checkpointModel("plain")).save({folder.path()}).setAside.size(), 4);
        VERIFY_CONTAINS(warnings.text, "set-aside-1/adapter_config.json");
        for (const char* name : {"chat_template.jinja", "generation_config.json", "adapter_config.json",
                                 "adapter_model.safetensors"}) {
            QVERIFY2(!isFile(folder.path() / name), name);
            QVERIFY2(bytesOfFile(folder.path() / "set-aside-1" / name) == before.at(name), name);
        }
        QVERIFY(isFile(folder.path() / "notes.txt"));
        QVERIFY(!OpenModel(ModelReference::parse(utf8(folder.path()))).summary().adapter.exists());
    }

    void anotherDTypeChangesTheWeightsAndTheConfigButNotTheScales() {
        const TemporaryFolder folder;
        OpenModel(checkpointModel("bitsandbytes")).save({.folder = folder.path(), .dtype = "bfloat16"});
        const auto tensors = tensorsIn(folder.path());
        for (const auto& [name, tensor] : tensorsIn(fixture("checkpoints/bitsandbytes"))) {
            const bool converts = tensor.scalar_type() == at::kFloat && !name.ends_with("SCB");
            QVERIFY2(areIdentical(tensors.at(name), converts ? tensor.to(at::kBFloat16) : tensor),
                     name.c_str());
        }
        COMPARE_JSON(readJsonFile(folder.path() / "config.json")["dtype"], "bfloat16");
        VERIFY_THROWS(InputError, "GGUF model cannot be saved",
                      OpenModel(checkpointModel("gguf/llama.gguf")).save({folder.path()}));
    }

    void aPlacedModelIsSavedInAFewMegabytesWithItsTokenizer() {
        const TemporaryFolder folder;
        OpenModel model({});
        const Plan plan{{"", Placement::disk()},
                        {"model.layers.1", Placement::gpu(0)},
                        {"lm_head", {Lane::cpu(), Lane::cpu(), Precision::Int8}}};
        model.dispatcher().apply(plan);
        const int64_t before = bytesOn(cpuDevice);
        int64_t most = 0;
        int64_t left = -1;
        model.save({.folder = folder.path(), .dtype = "float16"},
                   {[&](const std::string&, int64_t done, int64_t total) {
                       most = std::max(most, bytesOn(cpuDevice) - before);
                       left = total - done;
                   }});
        QVERIFY(most > 0 && most <= 2 * mebibyte);
        QCOMPARE(left, 0);
        QVERIFY(model.dispatcher().plan() == plan);
        OpenModel saved(ModelReference::parse(utf8(folder.path())));
        QVERIFY(saved.weights()
                    ->read("lm_head.weight")
                    .equal(model.weights()->read("lm_head.weight").to(at::kHalf)));
        QCOMPARE(saved.tokenizer().encode("ba be"), model.tokenizer().encode("ba be"));
    }

    void aLibraryModelIsSavedFromAnyLanes() {
        const TemporaryFolder folder;
        ToyModel model;
        const auto expected = tensorsOf(model);
        dispatch(model,
                 {{"", Placement::disk(Lane::gpu(0))},
                  {"shifted", Placement::cpu(Lane::gpu(0))},
                  {"borrower", Placement::gpu(1)}},
                 {.offloadFolder = folder.path() / "offload"});
        QCOMPARE(saveWeights(model, {folder.path() / "safe"}).droppedNames,
                 std::vector<std::string>{"last.weight"});
        QCOMPARE(tensorsIn(folder.path() / "safe").size(), expected.size() - 1);
        QVERIFY(saveWeights(model, {folder.path() / "torch", Format::Torch}).droppedNames.empty());
        QCOMPARE(placeOf(model, "first.weight"), metaDevice);
        for (const char* name : {"safe", "torch"}) {
            ToyModel other;
            loadAndDispatch(other, folder.path() / name, {{"", Placement::cpu()}});
            for (const auto& [path, tensor] : tensorsOf(other))
                QVERIFY2(tensor.equal(expected.at(path)), path.c_str());
        }
    }

    void aWeightTooLargeForFloat16IsNotSavedAsInfinity() {
        const TemporaryFolder folder;
        Linear module(1, 1);
        module.weight("bias").set(at::full({1}, 70000.0));
        VERIFY_THROWS(InputError, "'bias' has values too large",
                      saveWeights(module, {.folder = folder.path() / "new", .dtype = "float16"}));
        QVERIFY(std::filesystem::is_empty(folder.path()));
    }

    void aStopOrAFullDiskLeavesWhatWasThere() {
        const TemporaryFolder folder;
        OpenModel(checkpointModel("gemma")).save({folder.path(), Format::Safetensors, 1500});
        writeTextFile(folder.path() / "notes.txt", "mine");
        const auto before = snapshotOf(folder.path());
        const OpenModel model(checkpointModel("plain"));

        std::stop_source stop;
        const auto stopLate = [&](const std::string&, int64_t done, int64_t total) {
            if (done == total) stop.request_stop();
        };
        QVERIFY_THROWS_EXCEPTION(
            Cancelled, model.save({folder.path(), Format::Safetensors, 1500}, {stopLate, stop.get_token()}));
        QVERIFY(snapshotOf(folder.path()) == before);

        if (const auto message = failureOnFullDisk(3000, [&] { model.save({folder.path()}); }))
            VERIFY_CONTAINS(*message, "What was there is unchanged");
        QVERIFY(snapshotOf(folder.path()) == before);

        // The last step fails, since a folder is in the way.
        createFolder(folder.path() / "model.safetensors/inside");
        VERIFY_THROWS(Error, "What was there is unchanged", model.save({folder.path()}));
        std::filesystem::remove_all(folder.path() / "model.safetensors");
        QVERIFY(snapshotOf(folder.path()) == before);
    }

    void aSaveReplacesAnEarlierOnesShardsAndNothingElse() {
        const TemporaryFolder folder;
        const OpenModel model(checkpointModel("plain"));
        model.save({folder.path(), Format::Safetensors, 1500});
        writeTextFile(folder.path() / "notes.txt", "mine");
        model.save({folder.path()});
        std::vector<std::string> names;
        for (const auto& [name, bytes] : snapshotOf(folder.path())) names.push_back(name);
        QCOMPARE(join(names, " "), "config.json model.safetensors notes.txt");
        VERIFY_THROWS(InputError, "would be loaded in place of pytorch_model.bin",
                      model.save({folder.path(), Format::Torch}));
    }

    void theSourceIsNeverOverwritten() {
        SKIP_WITHOUT_LINKS();
        const TemporaryFolder parent;
        const auto source = copyOfCheckpoint("sharded_bin", parent.path());
        const auto before = snapshotOf(source);
        std::filesystem::create_directory_symlink(source, parent.path() / "alias");
        createFolder(parent.path() / "links");
        for (const auto& [name, bytes] : before)
            std::filesystem::create_symlink(source / name, parent.path() / "links" / name);
        const OpenModel model(ModelReference::parse(utf8(parent.path() / "links")));
        for (const char* name : {"sharded_bin", "alias", "links", "links/../alias/."})
            VERIFY_THROWS(InputError, "one of the model's own files",
                          model.save({parent.path() / name, Format::Torch}));
        // Another model's links are replaced, and not written through.
        OpenModel(checkpointModel("gemma")).save({parent.path() / "links", Format::Torch, 2500});
        QVERIFY(snapshotOf(source) == before);
    }
};

LAYERLANE_SUITE(SaveTest)

}  // namespace layerlane::test

#include "save_test.moc"
