#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "tests/engine/command_line.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// What is special to vision-language models. ModelsTest and PlacementTest check their answers too.
class WrappersTest : public QObject {
    Q_OBJECT

    using TensorList = std::vector<std::pair<std::string, at::Tensor>>;

    /// A fixture in a folder of its own, to be changed.
    struct Copy {
        std::string name;
        TemporaryFolder parent;
        std::filesystem::path folder = copyOfModel(name, parent.path());

        ModelReference reference() const { return ModelReference::parse(utf8(folder)); }

        void editConfig(const std::function<void(Json&)>& edit) const {
            Json config = readJsonFile(folder / "config.json");
            edit(config);
            writeTextFile(folder / "config.json", dumpJson(config));
        }

        void editTensors(const std::function<void(TensorList&)>& edit) const {
            TensorList tensors;
            for (const auto& [key, location] : readSafetensors(folder / "model.safetensors"))
                tensors.emplace_back(key, readTensor(location));
            edit(tensors);
            saveTensors(folder / "model.safetensors", tensors);
        }
    };

    /// How far the model's logits are from those of transformers for the fixture `name`.
    static double distance(OpenModel& model, const std::string& name) {
        const RunInputs inputs{expectedTensor(name, "input_ids"), {}, 0, true};
        return largestDifference(generate(model, {{"", Placement::cpu()}}, inputs).logits,
                                 expectedTensor(name, "logits"));
    }

    static std::vector<std::string> namesIn(const std::filesystem::path& folder) {
        std::vector<std::string> names;
        for (const auto& [name, location] : readSafetensors(folder / "model.safetensors"))
            names.push_back(name);
        return names;
    }

    static void addWrapperRows() {
        std::vector<std::string> names = fixtureModels;
        std::erase_if(names, [](const std::string& name) {
            return !readJsonFile(fixture("models/" + name + "/config.json")).contains("text_config");
        });
        addModelRows(names);
    }

private Q_SLOTS:
    void towersAreNeverRead_data() { addWrapperRows(); }
    void towersAreNeverRead() {
        QFETCH(const std::string, name);
        const OpenModel model(fixtureModel(name));
        const auto weights = std::make_shared<WatchedWeights>(model.weights());
        Dispatcher dispatcher(model.module(), {.checkpoint = weights});
        dispatcher.apply({{"", Placement::cpu()}});
        model.module()(expectedTensor(name, "input_ids"));
        const std::vector<std::string> reads = weights->takeReads();
        QVERIFY(!reads.empty());
        for (const std::string& read : reads)
            QVERIFY2(read.find("language_model.") != std::string::npos || read == "lm_head.weight",
                     read.c_str());
    }

    void savingKeepsThePublishedNames_data() { addWrapperRows(); }
    void savingKeepsThePublishedNames() {
        QFETCH(const std::string, name);
        const TemporaryFolder parent;
        OpenModel(fixtureModel(name)).save({.folder = parent.path() / "saved"});
        QCOMPARE(namesIn(parent.path() / "saved"), namesIn(fixture("models/" + name)));
    }

    void aCheckpointMayHaveTheModulesOwnNames() {
        const Copy copy{"mistral3"};
        copy.editTensors([](TensorList& tensors) {
            for (auto& [name, tensor] : tensors) {
                QString own = QString::fromStdString("model." + name);
                name = own.replace("language_model.model.", "language_model.")
                           .replace("model.language_model.lm_head", "lm_head")
                           .toStdString();
            }
        });
        OpenModel model(copy.reference());
        QCOMPARE_LE(distance(model, copy.name), 1e-4);
    }

    void kimisLayersMayBeCalledBlocks() {
        const Copy copy{"kimi_k25"};
        copy.editTensors([](TensorList& tensors) {
            for (auto& [name, tensor] : tensors)
                name = QString::fromStdString(name).replace("model.layers.", "model.blocks.").toStdString();
        });
        OpenModel model(copy.reference());
        QCOMPARE_LE(distance(model, copy.name), 1e-4);
    }

    void aCheckpointMayLackItsTowers() {
        const Copy copy{"gemma3_vl"};
        copy.editTensors([](TensorList& tensors) {
            std::erase_if(tensors,
                          [](const auto& tensor) { return !tensor.first.starts_with("language_model."); });
        });
        OpenModel model(copy.reference());
        QCOMPARE_LE(distance(model, copy.name), 1e-4);
        model.fuse();
        QCOMPARE_LE(distance(model, copy.name), 1e-4);
    }

    void qwensExpertsMayBeStoredEitherWayRound() {
        const Copy copy{"qwen3_vl_moe"};
        copy.editTensors([](TensorList& tensors) {
            for (auto& [name, tensor] : tensors) {
                if (name.find(".experts.") != std::string::npos) tensor = tensor.transpose(1, 2).contiguous();
            }
        });
        OpenModel model(copy.reference());
        QCOMPARE_LE(distance(model, copy.name), 1e-4);
    }

    void theTextModelFuses() {
        OpenModel model(fixtureModel("qwen3_vl"));
        model.fuse();
        QCOMPARE_LE(distance(model, "qwen3_vl"), 1e-4);
    }

    void theTextConfigSpeaksWhereTheWholeModelsDoesNot() {
        const Copy copy{"qwen3_vl"};
        copy.editConfig([](Json& config) {
            config.erase("dtype");
            config["top_k"] = 3;
            config["text_config"].update(
                {{"dtype", "bfloat16"}, {"eos_token_id", 7}, {"top_k", 9}, {"top_p", 0.5}});
        });
        const OpenModel model(copy.reference());
        QCOMPARE(model.summary().dtype, "bfloat16");
        QCOMPARE(model.stopTokens(), std::vector<int64_t>{7});
        QCOMPARE(model.generationSettings()["top_k"].integer(), 3);
        QCOMPARE(model.generationSettings()["top_p"].number(), 0.5);
    }

    void whatIsNotBuiltInIsRefusedByName() {
        const auto obstacleWith = [](const std::string& patch) {
            const Copy copy{"mistral3"};
            copy.editConfig([&](Json& config) { config.merge_patch(parseJson(patch, "")); });
            return OpenModel(copy.reference()).summary().whyItCannotRun;
        };
        VERIFY_CONTAINS(obstacleWith(R"({"text_config": {"model_type": "bert"}})"),
                        "'text_config.model_type'");
        VERIFY_CONTAINS(obstacleWith(R"({"text_config": {"is_causal": false}})"), "'text_config.is_causal'");
        VERIFY_CONTAINS(obstacleWith(R"({"vision_config": {"model_type": "vit"}})"),
                        "'vision_config.model_type'");
        VERIFY_CONTAINS(obstacleWith(R"({"architectures": ["Mistral3Model"]})"), "Mistral3Model");
    }

    void aPictureOrASoundIsNotTakenYet() {
        for (const char* flag : {"--image", "--audio"}) {
            const CommandLine::Outcome outcome =
                CommandLine({"run", QString::fromStdString(utf8(fixture("models/gemma4_vl"))), flag,
                             QString::fromStdString(utf8(fixture("media/colour.png")))})
                    .finish();
            QCOMPARE(outcome.status, 2);
            VERIFY_CONTAINS(outcome.errors, "pictures and sounds are not supported yet");
        }
    }
};

LAYERLANE_SUITE(WrappersTest)

}  // namespace layerlane::test

#include "wrappers_test.moc"
