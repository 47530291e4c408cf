#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/batches/input_file.h"
#include "core/engine/run/verify.h"
#include "core/plan/cost/fit.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// Encoders and encoder-decoders.
class TasksTest : public GpuSuite {
    Q_OBJECT

private Q_SLOTS:
    void logitsAndTokensMatchTransformers_data() { addModelRows(taskModels); }
    void logitsAndTokensMatchTransformers() {
        QFETCH(const std::string, name);
        const Warnings warnings;
        OpenModel model(fixtureModel(name));
        const RunInputs inputs = fixtureInputs(model, name);
        const Generated run = generate(model, {{"", Placement::cpu()}}, inputs);
        const auto [expected, actual] = expectedAndActual(name, inputs, run.logits);
        VERIFY_CLOSE(actual, expected, 1e-4);
        QCOMPARE(warnings.text, "");
        if (!generates(model.summary().task)) return;

        const at::Tensor sequences = expectedTensor(name, "sequences");
        for (const int row : {0, 1})
            QVERIFY(at::tensor(run.result.sequences.at(row), at::kLong).equal(sequences[row]));
        RunInputs given = inputs;
        given.ids = sequences.slice(1, 0, -1);
        given.allLogits = true;
        given.complete(model, 0, "The input");
        VERIFY_CLOSE(generate(model, {{"", Placement::cpu()}}, given).logits, expected, 1e-4);
    }

    void placementNeverChangesTheAnswer_data() { addModelRows(taskModels); }
    void placementNeverChangesTheAnswer() {
        QFETCH(const std::string, name);
        std::mt19937 random(4);
        for (const std::string dtype : {"float32", "bfloat16"}) {
            OpenModel model(fixtureModel(name, dtype));
            const RunInputs inputs = fixtureInputs(model, name);
            for (const std::vector<Lane>& devices :
                 {std::vector{Lane::cpu()}, std::vector{gpuLane(0), gpuLane(1)}}) {
                const at::Tensor plain = generate(model, {{"", {devices[0], devices[0]}}}, inputs).logits;
                for (int trial = 0; trial < 4; ++trial)
                    QVERIFY(generate(model, randomPlan(model.outline(), devices, random), inputs)
                                .logits.equal(plain));
            }
        }
    }

    void mixedDevicesPassVerify_data() { addModelRows(taskModels); }
    void mixedDevicesPassVerify() {
        QFETCH(const std::string, name);
        std::mt19937 random(5);
        OpenModel model(fixtureModel(name));
        const RunInputs inputs = fixtureInputs(model, name);
        for (int trial = 0; trial < 3; ++trial) {
            const Plan plan = randomPlan(model.outline(), {Lane::cpu(), gpuLane(0), gpuLane(1)}, random);
            const auto [expected, actual] =
                expectedAndActual(name, inputs, generate(model, plan, inputs).logits);
            VERIFY_CLOSE(actual, expected, 1e-4);
        }
        QVERIFY(verifyPlan(model, inputs, detectMachine()).kind != Verdict::Kind::Different);
    }

    void savingKeepsTheNamesThatTransformersWrites_data() {
        addModelRows(
            {"bert", "roberta_classifier", "vit", "flan_t5", "whisper", "mixtral", "qwen3_moe", "gpt_neox"});
    }
    void savingKeepsTheNamesThatTransformersWrites() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        OpenModel(fixtureModel(name)).save({folder.path() / "copy"});
        const TensorIndex saved = readSafetensors(folder.path() / "copy/model.safetensors");
        const TensorIndex original = readSafetensors(fixture("models/" + name + "/model.safetensors"));
        QCOMPARE(saved.size(), original.size());
        for (const auto& [tensor, location] : original) {
            QVERIFY2(saved.contains(tensor), tensor.c_str());
            QVERIFY(readTensor(saved.at(tensor)).equal(readTensor(location)));
        }
    }

    void aClassifierNamesItsLabelsTheLikeliestFirst() {
        OpenModel model(fixtureModel("bert_classifier"));
        const RunResult result =
            generate(model, {{"", Placement::cpu()}}, fixtureInputs(model, "bert_classifier")).result;
        const auto [probabilities, order] =
            expectedTensor("bert_classifier", "logits")[0].softmax(0).sort(0, /*descending=*/true);
        const std::array labels{"sad", "calm", "glad"};
        const Json message = result.toJson();
        const RunResult sent = RunResult::fromJson(JsonView(message, "The result"));
        for (int rank = 0; rank < 3; ++rank) {
            const RunResult::Choice& choice = sent.answers.at(0).at(rank);
            QCOMPARE(choice.label, labels.at(order[rank].item<int64_t>()));
            QCOMPARE_LE(std::abs(choice.probability - probabilities[rank].item<double>()), 1e-5);
        }
        QVERIFY(sent.output().starts_with(sent.answers[0][0].label + " ("));
    }

    void picturesAndSoundsHaveABuiltInSample() {
        for (const std::string name : {"vit", "whisper"}) {
            OpenModel model(fixtureModel(name));
            const RunInputs inputs = firstBatchOf(model, {.maxNewTokens = 4, .batch = 3});
            const RunResult result = generate(model, {{"", Placement::disk()}}, inputs).result;
            QCOMPARE(result.shape().batch, 3);
            // The start, the language, the task and "no timestamps" come before the four.
            QCOMPARE(result.sequences.at(0).size(), name == "vit" ? 0 : 8);
            QCOMPARE(result.answers.size(), name == "vit" ? 1 : 0);
        }
    }

    void inputsThatDoNotSuitTheModelAreRefused() {
        const TemporaryFolder folder;
        const auto read = [&](const std::string& name,
                              const std::vector<std::pair<std::string, at::Tensor>>& tensors) {
            saveTensors(folder.path() / "in.safetensors", tensors);
            OpenModel model(fixtureModel(name));
            return inputsFromFile(model, folder.path() / "in.safetensors", 2);
        };
        const at::Tensor ids = at::ones({2, 5}, at::kLong);
        VERIFY_THROWS(InputError, "no tensor called 'pixel_values'", read("vit", {{"input_ids", ids}}));
        VERIFY_THROWS(InputError, "as [3, 12, 12] for each",
                      read("vit", {{"pixel_values", at::ones({1, 3, 9, 9})}}));
        VERIFY_THROWS(InputError, "from 0 to 2",
                      read("bert", {{"input_ids", ids}, {"token_type_ids", ids * 3}}));
        VERIFY_THROWS(InputError, "as many rows",
                      read("t5", {{"input_ids", ids}, {"decoder_input_ids", ids[0]}}));
        VERIFY_THROWS(InputError, "token id 99", read("t5", {{"input_ids", ids * 99}}));
        VERIFY_THROWS(InputError, "limit of 37 positions",
                      read("roberta", {{"input_ids", at::full({1, 38}, 5, at::kLong)}}));
        OpenModel whisper(fixtureModel("whisper"));
        VERIFY_THROWS(InputError, "at most 48", firstBatchOf(whisper, {.maxNewTokens = 49}));
        OpenModel demo({});
        VERIFY_THROWS(InputError, "no chat template", firstBatchOf(demo, {.chat = true}));
    }
};

LAYERLANE_SUITE(TasksTest)

}  // namespace layerlane::test

#include "tasks_test.moc"
