#include "core/engine/run/verify.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/export_plan.h"
#include "tests/engine/patterned_model.h"

namespace layerlane::test {

/// Classifiers and models without a head. ConfigKeysTest compares their outputs with transformers'.
class HeadsTest : public SimulatedSuite {
    Q_OBJECT

    static Json configOf(const std::string& className, const Json& changes = Json::object()) {
        Json config = patternedModel(className)["config"];
        config.update(changes);
        return config;
    }

    static std::string pythonFor(const OpenModel& model) {
        const Layout layout(model.outline(), {{"", Placement::cpu()}});
        const Machine machine;
        return exportPlan(PlanFormat::Python, {layout, machine, {}, model.reference(), "float32"}).text;
    }

    static void addOtherHeadRows() {
        std::vector<std::string> names;
        for (const Json& recorded : patternedModels()) {
            const std::string name = recorded["name"].get<std::string>();
            if (name.ends_with("ForSequenceClassification") ||
                (name.ends_with("Model") && !name.ends_with("LMHeadModel")))
                names.push_back(name);
        }
        addModelRows(names);
    }

    /// The patterned tokens, and their first six with padding after them.
    static RunInputs paddedInputs(const OpenModel& model) {
        RunInputs inputs = patternedInputs(model);
        if (!inputs.ids.defined()) return inputs;
        inputs.padding = at::ones({2, inputs.ids.size(1)}, at::kBool);
        inputs.padding[1].slice(0, 6).fill_(false);
        inputs.ids = inputs.ids.repeat({2, 1}).masked_fill(~inputs.padding, model.module().traits().padToken);
        inputs.samples = 2;
        return inputs;
    }

private Q_SLOTS:
    void tiedEmbeddingsDoNotMakeAGenerator_data() { addOtherHeadRows(); }
    void tiedEmbeddingsDoNotMakeAGenerator() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        const Warnings warnings;
        const OpenModel model(
            writePatternedModel(configOf(name, {{"tie_word_embeddings", true}}), folder.path()));
        QCOMPARE(warnings.text, "");
        QCOMPARE(model.summary().whyItCannotRun, "");
        QCOMPARE(model.outline()[rootModule].className, name);
        const char* task = name == "ViTModel"        ? "image-feature-extraction"
                           : name.ends_with("Model") ? "feature-extraction"
                                                     : "text-classification";
        QCOMPARE(std::string(nameOf(model.summary().task)), task);
        // Mistral's own classes would ignore its layer_types.
        VERIFY_CONTAINS(pythonFor(model), name == "MistralModel" ? "model = AutoModel.from"
                                          : name.starts_with("Mistral")
                                              ? "model = AutoModelForSequenceClassification.from"
                                              : concat("getattr(transformers, \"", name, "\")"));
    }

    void neitherPaddingNorPlacementChangesTheAnswer_data() { addOtherHeadRows(); }
    void neitherPaddingNorPlacementChangesTheAnswer() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        OpenModel model(writePatternedModel(configOf(name), folder.path()));
        const RunInputs inputs = paddedInputs(model);
        RunInputs alone = patternedInputs(model);
        if (alone.ids.defined()) alone.ids = alone.ids.slice(1, 0, 6);
        const at::Tensor expected = generate(model, {{"", Placement::cpu()}}, alone).logits[0];

        std::mt19937 random(2);
        const Plan plan = randomPlan(model.outline(), {Lane::cpu(), gpuLane(0), gpuLane(1)}, random);
        VERIFY_CLOSE(generate(model, plan, inputs).logits[-1].slice(0, 0, expected.size(0)), expected, 1e-4);
        QVERIFY(verifyPlan(model, inputs, detectMachine()).kind != Verdict::Kind::Different);
        if (!model.summary().whyItCannotFuse.empty()) return;
        model.fuse();
        model.place({{"", Placement::cpu()}});
        QVERIFY(verifyPlan(model, inputs, detectMachine()).kind != Verdict::Kind::Different);
    }

    void anEmbeddingLeavesOutThePadding() {
        const TemporaryFolder folder;
        OpenModel model(writePatternedModel(configOf("BertModel"), folder.path()));
        const Generated run = generate(model, {{"", Placement::cpu()}}, paddedInputs(model));
        const Json message = run.result.toJson();
        const RunResult sent = RunResult::fromJson(JsonView(message, "The result"));
        VERIFY_CLOSE(at::tensor(sent.numbers), run.logits[0].mean(0), 1e-5);
        VERIFY_CLOSE(at::tensor(sent.samples.at(1).numbers), run.logits[1].slice(0, 0, 6).mean(0), 1e-5);
    }

    void aViTWithoutAHeadTakesPictures() {
        const TemporaryFolder parent;
        const std::filesystem::path folder = copyOfModel("vit", parent.path());
        editFile(folder / "config.json", "ViTForImageClassification", "ViTModel");
        OpenModel model(ModelReference::parse(utf8(folder)));
        for (const RunInputs& inputs : {firstBatchOf(model, {}), fixtureInputs(model, "vit")}) {
            const Generated run = generate(model, {{"", Placement::cpu()}}, inputs);
            QCOMPARE(run.result.describeInput(), "picture");
            VERIFY_CLOSE(at::tensor(run.result.numbers), run.logits[0].mean(0), 1e-5);
        }
    }

    void otherHeadsAreRefusedByName_data() {
        QTest::addColumn<std::string>("usual");
        QTest::addColumn<std::string>("other");
        for (const auto& [usual, other] : std::vector<std::pair<std::string, std::string>>{
                 {"LlamaForCausalLM", "LlamaForTokenClassification"},
                 {"Qwen2ForCausalLM", "Qwen2ForRewardModel"},
                 {"GPT2LMHeadModel", "GPT2DoubleHeadsModel"},
                 {"OPTForCausalLM", "OPTForQuestionAnswering"},
                 {"BertForMaskedLM", "BertForMultipleChoice"},
                 {"ViTForImageClassification", "ViTForMaskedImageModeling"},
                 {"T5ForConditionalGeneration", "T5ForSequenceClassification"},
                 {"T5ForConditionalGeneration", "T5Model"},
                 {"WhisperForConditionalGeneration", "WhisperForAudioClassification"}})
            QTest::newRow(other.c_str()) << usual << other;
    }
    void otherHeadsAreRefusedByName() {
        QFETCH(const std::string, usual);
        QFETCH(const std::string, other);
        const TemporaryFolder folder;
        const ModelReference reference =
            writePatternedModel(configOf(usual, {{"tie_word_embeddings", true}}), folder.path());
        editFile(folder.path() / "config.json", usual, other);
        const OpenModel model(reference);
        VERIFY_CONTAINS(model.summary().whyItCannotRun, concat("'architectures' is [\"", other, "\"]"));
        VERIFY_CONTAINS(pythonFor(model), concat("getattr(transformers, \"", other, "\")"));
    }

    void aClassifiersCheckpointIsNoGeneratorThoughItsConfigNamesNoClass() {
        const TemporaryFolder folder;
        Json config = configOf("LlamaForSequenceClassification", {{"tie_word_embeddings", true}});
        const ModelReference reference = writePatternedModel(config, folder.path());
        config.erase("architectures");
        writeTextFile(folder.path() / "config.json", dumpJson(config));
        VERIFY_CONTAINS(OpenModel(reference).summary().whyItCannotRun, "holds 'score.weight'");
    }

    void aRegressionsScoresAreNotPercentages_data() {
        QTest::addColumn<std::string>("name");
        QTest::addColumn<int>("outputs");
        QTest::newRow("reward") << std::string("LlamaForSequenceClassification") << 1;
        QTest::newRow("similarity") << std::string("BertForSequenceClassification") << 1;
        QTest::newRow("several") << std::string("RobertaForSequenceClassification") << 7;
    }
    void aRegressionsScoresAreNotPercentages() {
        QFETCH(const std::string, name);
        QFETCH(const int, outputs);
        const TemporaryFolder folder;
        Json config = configOf(name, {{"num_labels", outputs}});
        if (outputs > 1) config["problem_type"] = "regression";
        OpenModel model(writePatternedModel(config, folder.path()));
        const Generated run = generate(model, {{"", Placement::cpu()}}, patternedInputs(model));
        const Json message = run.result.toJson();
        std::vector<std::string> lines;
        for (int id = 0; id < outputs; ++id) {
            const auto score = run.logits[0][0][id].item<double>();
            COMPARE_JSON(message["scores"][id], score);
            lines.push_back(concat("LABEL_", id, ": ", formatNumber(score)));
        }
        QVERIFY(!message.contains("answers"));
        // The window shows the text of what it is sent.
        QCOMPARE(RunResult::fromJson(JsonView(message, "The result")).output(), join(lines, "\n"));
    }
};

LAYERLANE_SUITE(HeadsTest)

}  // namespace layerlane::test

#include "heads_test.moc"
