#include "core/base/strings.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/hub/http.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/files/model_files.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// These download about 3 GB into the Hub cache, once.
class RealModelsTest : public GpuSuite {
    Q_OBJECT

    /// Null, with the reason, if the Hub cannot be reached or will not give the model.
    static std::unique_ptr<OpenModel> download(const std::string& id, std::string& reason) {
        try {
            return std::make_unique<OpenModel>(ModelReference{ModelReference::Kind::Hub, id, "float32"},
                                               Progress(), Download::Everything);
        } catch (const NetworkError& error) {
            reason = error.what();
        } catch (const InputError& error) {
            reason = error.what();
            if (reason.find("offline mode") == std::string::npos &&
                reason.find("(HTTP ") == std::string::npos)
                throw;
        }
        return nullptr;
    }

    /// Blocks 0–5 and both embeddings on GPU 0 and the rest on GPU 1, but for the first few on the CPU and
    /// disk.
    static Plan twoGpus(int onCpu, int onDisk) {
        Plan plan{{"", onGpu(1)},
                  {"transformer.wte", onGpu(0)},
                  {"transformer.wpe", onGpu(0)},
                  {"lm_head", onGpu(0)}};
        for (int block = 0; block < 6; ++block) {
            const Lane lane = block < onCpu ? Lane::cpu() : gpuLane(0);
            plan.set(concat("transformer.h.", block), {block < onDisk ? Lane::disk() : lane, gpuLane(0)});
        }
        return plan;
    }

private Q_SLOTS:
    void gpt2GivesItsSentenceOnEveryLane() {
        std::string reason;
        const auto model = download("openai-community/gpt2", reason);
        if (!model) QSKIP(reason.c_str());
        QCOMPARE(model->outline()[rootModule].parameters, 124439808);

        const RunInputs inputs =
            firstBatchOf(*model, {.prompt = "Hello world! My name is", .maxNewTokens = 14});
        const Plan mixed{{"", Placement::cpu()},
                         {"transformer.h.1", Placement::disk()},
                         {"transformer.h.7.mlp", Placement::disk()}};
        for (const Plan& plan :
             {Plan{{"", Placement::cpu()}}, Plan{{"", Placement::disk()}}, mixed,
              Plan{{"", Placement::cpu(gpuLane(0))}}, Plan{{"", Placement::disk(gpuLane(0))}}, twoGpus(0, 0),
              twoGpus(4, 0), twoGpus(4, 2)}) {
            QCOMPARE(generate(*model, plan, inputs).result.text.value_or(""),
                     "Hello world! My name is Kiyoshi, and I'm a student at the University of Tokyo");
        }
    }

    void smolLm2MatchesTransformersTokenForToken() {
        std::string reason;
        const auto model = download("HuggingFaceTB/SmolLM2-135M-Instruct", reason);
        if (!model) QSKIP(reason.c_str());

        const Json generations = readJsonFile(fixture("hub/smollm2.generations.json"));
        const Plan plan{
            {"", Placement::cpu()}, {"model.layers.3", Placement::disk()}, {"model.layers.20", onGpu(0)}};
        for (const JsonView& expected : JsonView(generations, "").elements()) {
            const Workload workload{.prompt = expected["prompt"].text(),
                                    .maxNewTokens = expected["max_new_tokens"].integer()};
            QCOMPARE(generate(*model, plan, firstBatchOf(*model, workload)).result.sequences.at(0),
                     expected["token_ids"].integers());
        }
    }

    void otherTasksGiveTransformersAnswersUnderAMixedPlan_data() {
        std::vector<std::string> names;
        const Json answers = readJsonFile(fixture("hub/answers.json"));
        for (const auto& entry : answers.items()) names.push_back(entry.key());
        addModelRows(names);
    }

    void otherTasksGiveTransformersAnswersUnderAMixedPlan() {
        QFETCH(const std::string, name);
        std::string reason;
        const auto model = download(name, reason);
        if (!model) QSKIP(reason.c_str());
        const Json all = readJsonFile(fixture("hub/answers.json"));
        const Json& expected = all[name];
        Workload workload;
        if (expected.contains("file")) {
            workload.files = {utf8(fixture(expected["file"].get<std::string>()))};
        } else {
            workload = {.prompt = expected["prompts"][0],
                        .batch = 2,
                        .morePrompts = {expected["prompts"][1].get<std::string>()}};
        }
        std::mt19937 random(8);
        const Plan mixed = randomPlan(model->outline(), {Lane::cpu(), gpuLane(0)}, random);
        RunResult result = generate(*model, mixed, firstBatchOf(*model, workload)).result;
        if (result.samples.empty()) result.samples = {{.text = result.text, .answers = result.answers}};
        QCOMPARE(result.samples.size(), static_cast<size_t>(workload.batch));
        for (size_t index = 0; index < result.samples.size(); ++index) {
            const RunResult::Sample& sample = result.samples[index];
            if (expected.contains("texts")) {
                QCOMPARE(sample.inWords(), expected["texts"][index].get<std::string>());
                continue;
            }
            const Json& theirs = expected["answers"][index];
            QCOMPARE(sample.answers.at(0).size(), theirs.size());
            for (size_t rank = 0; rank < theirs.size(); ++rank) {
                QCOMPARE(sample.answers[0][rank].label, theirs[rank][0].get<std::string>());
                QCOMPARE_LE(std::abs(sample.answers[0][rank].probability - theirs[rank][1].get<double>()),
                            1e-4);
            }
        }
    }

    void exportedGraphsGivePyTorchsOutputsForAPicture_data() {
        addModelRows({"microsoft/resnet-50", "facebook/dinov2-small"});
    }

    void exportedGraphsGivePyTorchsOutputsForAPicture() {
        QFETCH(const std::string, name);
        std::string reason;
        const auto checkpoint = download(name, reason);
        if (!checkpoint) QSKIP(reason.c_str());
        VERIFY_CONTAINS(checkpoint->summary().torchExportCommand, " " + name);
        const TemporaryFolder folder;
        std::filesystem::copy(fixture("graphs" + name.substr(name.find('/'))), folder.path());
        ModelFiles({ModelReference::Kind::Hub, name}, Progress()).fetchPreprocessor();
        for (const char* file : {"model.safetensors", "preprocessor_config.json"})
            std::filesystem::copy_file(checkpoint->folder() / file, folder.path() / file);

        OpenModel model({ModelReference::Kind::Path, utf8(folder.path())});
        const RunInputs inputs = firstBatchOf(model, {.files = {utf8(fixture("hub/clock.png"))}});
        const auto [output, expected] = *readSafetensors(folder.path() / "expected.safetensors").begin();
        std::mt19937 random(9);
        for (const Plan& plan :
             {Plan{{"", Placement::disk()}}, randomPlan(model.outline(), {gpuLane(0), gpuLane(1)}, random)}) {
            model.place(plan);
            std::map<std::string, at::Tensor> outputs;
            RunListeners listeners;
            listeners.outputs = [&](const NamedTensors& named) {
                outputs.insert(named.begin(), named.end());
            };
            runModel(model, inputs, listeners);
            VERIFY_CLOSE(outputs.at(output), readTensor(expected), 1e-4);
        }
    }
};

LAYERLANE_SUITE(RealModelsTest)

}  // namespace layerlane::test

#include "real_models_test.moc"
