#include "core/engine/run/verify.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// What a model's generation config does to its tokens (tests/reference/make_generation.py).
class GenerationTest : public SimulatedSuite {
    Q_OBJECT

    /// A copy of a model's folder, with `settings` added to one of its files.
    static ModelReference modelWith(const std::string& source, const TemporaryFolder& parent,
                                    const Json& settings,
                                    const std::string& file = "generation_config.json") {
        const std::filesystem::path folder = parent.path() / "model";
        std::filesystem::copy(fixture(source), folder);
        Json stored = isFile(folder / file) ? readJsonFile(folder / file) : Json::object();
        stored.update(settings);
        std::filesystem::remove(folder / "generation_config.json");
        writeTextFile(folder / file, dumpJson(stored));
        return {ModelReference::Kind::Path, utf8(folder)};
    }

    static void addCases(const char* file) {
        QTest::addColumn<std::string>("description");
        int number = 0;
        for (const Json& row : readJsonFile(fixture("generation") / file))
            QTest::addRow("%d %s", ++number, dumpJson(row["settings"]).substr(0, 70).c_str())
                << dumpJson(row);
    }

    static RunResult runOnCpu(OpenModel& model, Workload workload, const RunListeners& listeners = {}) {
        workload.adaptTo(model.summary().task, model.summary().positionLimit);
        const RunSchedule schedule = RunSchedule::fromWorkload(model, workload);
        model.place({{"", Placement::cpu()}});
        return runSchedule(model, schedule, listeners);
    }

    static std::string sound(const std::string& name) { return utf8(fixture("generation/" + name)); }

private Q_SLOTS:
    void tokensMatchTransformersUnderEachRule_data() { addCases("rules.json"); }
    void tokensMatchTransformersUnderEachRule() {
        QFETCH(const std::string, description);
        const Json row = parseJson(description, "");
        const std::string source = "models/" + row["model"].get<std::string>();
        const TemporaryFolder folder;
        OpenModel model(
            modelWith(source, folder, row["settings"], row.value("file", "generation_config.json")));
        RunInputs inputs = fixtureInputs(model, row["model"]);
        if (model.summary().task == Task::ContinueText) inputs.complete(model, inputs.newTokens, "The input");
        COMPARE_JSON(Json(generate(model, {{"", Placement::cpu()}}, inputs).result.sequences),
                     row["sequences"]);
    }

    void recordingsAreHeardToTheirEnd_data() { addCases("recordings.json"); }
    void recordingsAreHeardToTheirEnd() {
        QFETCH(const std::string, description);
        const Json row = parseJson(description, "");
        const TemporaryFolder folder;
        const Warnings warnings;
        OpenModel model(modelWith("generation/whisper", folder, row["settings"]));
        std::string streamed;
        RunListeners listeners;
        listeners.text = [&](const std::string& text) { streamed += text; };
        const RunResult result = runOnCpu(model, {.files = {sound(row["sound"])}}, listeners);
        QCOMPARE(streamed, result.output());
        QCOMPARE(warnings.text, "");

        // transformers leaves out the three tokens that open a transcript, and the stop token.
        std::vector<int64_t> tokens(result.sequences.front().begin() + 3, result.sequences.front().end());
        if (tokens.back() == 45) tokens.pop_back();
        COMPARE_JSON(Json(tokens), row["tokens"]);
    }

    void aTranscriptDoesNotDependOnItsBatch() {
        OpenModel model({ModelReference::Kind::Path, utf8(fixture("generation/whisper"))});
        const std::vector files{sound("short.wav"), sound("long.wav")};
        const RunResult together = runOnCpu(model, {.maxNewTokens = 9, .batch = 3, .files = files});
        for (const size_t index : {0, 1}) {
            const RunResult alone = runOnCpu(model, {.maxNewTokens = 9, .files = {files[index]}});
            QCOMPARE(together.samples.at(index).tokens, alone.sequences.front());
            QVERIFY(together.samples.at(index).stopReason == alone.stopReason);
        }
    }

    void verifyComparesEveryWindowOfARecording() {
        OpenModel model({ModelReference::Kind::Path, utf8(fixture("generation/whisper"))});
        const RunInputs inputs = firstBatchOf(model, {.maxNewTokens = 9, .files = {sound("long.wav")}});
        model.place({{"", Placement::cpu()}});
        QCOMPARE(verifyPlan(model, inputs, detectMachine()).kind, Verdict::Kind::Identical);
        bool isFirstWindow = true;
        LambdaHook& hook = addLambdaHook(model.module().module("model.encoder.conv1"));
        hook.before = [&](Arguments& arguments) { isFirstWindow = arguments.tensor(0).equal(inputs.source); };
        hook.after = [&](Value& output) {
            if (!isFirstWindow) output = output.tensor() * 1.25;
        };
        VERIFY_CONTAINS(verifyPlan(model, inputs, detectMachine()).describe(),
                        "The first module to differ is 'model.encoder.conv1'");
    }

    void theResultSaysHowItDecodedAndWhyItStopped() {
        const auto runWith = [](const Json& settings, const Sampling& sampling = {}) {
            const TemporaryFolder folder;
            OpenModel model(modelWith("models/llama", folder, settings));
            const Json sent =
                runOnCpu(model, {.inputIds = {5, 6}, .maxNewTokens = 4, .sampling = sampling}).toJson();
            return RunResult::fromJson(JsonView(sent, "result"));
        };
        const RunResult cut = runWith({{"do_sample", true}, {"min_new_tokens", 9}, {"eos_token_id", 7}});
        COMPARE_JSON(cut.toJson()["stop_reason"], Json("length"));
        QCOMPARE(dumpJson(cut.toJson()["decoding"]),
                 R"({"method":"greedy","rules":["min_new_tokens"],"overridden":["do_sample"]})");
        QCOMPARE(
            cut.describeDecoding(),
            "Stopped at the limit of new tokens. Decoded greedily, in place of the model's do_sample, with "
            "the model's min_new_tokens.");

        // A stop token that is also the last token allowed still ends the text.
        const RunResult ended =
            runWith({{"min_new_tokens", 3}, {"eos_token_id", 7}, {"forced_eos_token_id", 7}},
                    {.temperature = 2, .topK = 5, .seed = 1});
        QCOMPARE(ended.sequences.front().size(), 6);
        COMPARE_JSON(ended.toJson()["stop_reason"], Json("stop_token"));
        VERIFY_CONTAINS(ended.describeDecoding(), "Sampled at temperature 2, top-k 5 and seed 1");
    }

    void aStopStringEndsTheTextInWhicheverTokenCompletesIt() {
        const auto stopAfter = [](const std::string& prompt, const Json& stops) {
            const TemporaryFolder folder;
            // The biases make it write "b", "cd" and "e" in turn.
            Json settings =
                parseJson(R"({"sequence_bias": [[[0, 1], 99.0], [[1, 2], 99.0], [[2, 3], 99.0]]})", "");
            settings["stop_strings"] = stops;
            const ModelReference reference = modelWith("models/llama", folder, settings);
            writeTextFile(folder.path() / "model/tokenizer.json", R"({"decoder": {"type": "Fuse"},
                "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "cd": 2, "e": 3}, "merges": []}})");
            OpenModel model(reference);
            const RunResult result = runOnCpu(model, {.prompt = prompt, .maxNewTokens = 3});
            return concat(result.output(), " ", result.toJson()["stop_reason"].get<std::string>());
        };
        QCOMPARE(stopAfter("a", "bc"), "abcd stop_string");
        QCOMPARE(stopAfter("a", Json::array({"x", "ab"})), "ab stop_string");
        QCOMPARE(stopAfter("ea", "ea"), "eabcde length");
    }

    void aPromptFarPastTheContextIsRefusedBeforeItsEndIsRead() {
        OpenModel demo({});
        // The last byte is not UTF-8, so a tokenizer that came so far would say that instead.
        const std::string prompt = join(std::vector<std::string>(100'000, "word"), " ") + "\xFF";
        VERIFY_THROWS(InputError, "far past the model's limit", firstBatchOf(demo, {.prompt = prompt}));
    }

    void whatIsNotBuiltInIsRefusedByName() {
        for (const auto& [name, text] : std::initializer_list<std::pair<std::string, const char*>>{
                 {"llama", R"({"guidance_scale": 1.5})"},
                 {"llama", R"({"watermarking_config": {"bias": 2.0}})"},
                 {"llama", R"({"token_healing": true})"},
                 {"llama", R"({"dola_layers": "high"})"},
                 {"llama", R"({"force_words_ids": [[3]]})"},
                 {"llama", R"({"max_time": 5})"},
                 {"llama", R"({"cache_implementation": "quantized"})"},
                 {"llama", R"({"repetition_penalty": 0})"},
                 {"llama", R"({"bad_words_ids": [[9999]]})"},
                 {"whisper", R"({"language": "spanish"})"},
                 {"whisper", R"({"task": "summarise"})"},
                 {"whisper", R"({"no_speech_threshold": 0.6})"},
                 {"whisper", R"({"condition_on_prev_tokens": true})"}}) {
            const Json settings = parseJson(text, "");
            const TemporaryFolder folder;
            OpenModel model(modelWith("models/" + name, folder, settings));
            Workload workload{.inputIds = {5, 6}, .maxNewTokens = 2, .files = {sound("long.wav")}};
            VERIFY_THROWS(InputError, settings.begin().key(), runOnCpu(model, workload));
            workload.maxNewTokens = 0;
            QVERIFY(!runOnCpu(model, workload).decoding);
        }
    }
};

LAYERLANE_SUITE(GenerationTest)

}  // namespace layerlane::test

#include "generation_test.moc"
