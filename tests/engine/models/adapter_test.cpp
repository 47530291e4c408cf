#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/run/verify.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/planners/planner.h"
#include "core/plan/project/project.h"
#include "tests/engine/support.h"
#include "tests/support/fake_hub.h"

namespace layerlane::test {

/// The adapters, and what peft computes with each, are from tests/reference/make_adapters.py.
class AdapterTest : public SimulatedSuite {
    Q_OBJECT

    static constexpr double tolerance = 1e-4;

    static ModelReference withAdapter(ModelReference model, const std::filesystem::path& adapter) {
        model.adapter = AdapterChoice::parse(utf8(adapter));
        return model;
    }

    static ModelReference adapted(const std::string& name) {
        const std::filesystem::path folder = fixture("adapters/" + name);
        const Json config = readJsonFile(folder / "adapter_config.json");
        return withAdapter(fixtureModel(config["base_model_name_or_path"]), folder);
    }

    static ModelReference modelAt(const std::filesystem::path& path) {
        return ModelReference::parse(utf8(path));
    }

    /// Copies an adapter into `folder`, with changes to its config.
    static std::filesystem::path copyAdapter(const std::string& name, const std::filesystem::path& folder,
                                             const Json& changes = Json::object()) {
        std::filesystem::copy(
            fixture("adapters/" + name), folder,
            std::filesystem::copy_options::overwrite_existing | std::filesystem::copy_options::recursive);
        std::filesystem::remove(folder / "expected.safetensors");
        Json config = readJsonFile(folder / "adapter_config.json");
        config.update(changes);
        writeTextFile(folder / "adapter_config.json", dumpJson(config));
        return folder;
    }

    static at::Tensor pefts(const std::string& name, const std::string& tensor = "logits") {
        const at::Tensor value =
            readTensor(readSafetensors(fixture("adapters/" + name + "/expected.safetensors")).at(tensor));
        return tensor == "logits" && value.dim() == 2 ? value.unsqueeze(1) : value;
    }

    static RunInputs inputsFor(const OpenModel& model, const std::string& name) {
        RunInputs inputs{.allLogits = true};
        const bool hasEncoder = model.summary().task == Task::TransformText;
        (hasEncoder ? inputs.source : inputs.ids) = pefts(name, "input_ids");
        inputs.complete(model, hasEncoder ? 1 : 0, "The input");
        return inputs;
    }

    static at::Tensor logitsOf(const ModelReference& reference, const std::string& name) {
        OpenModel model(reference);
        return generate(model, {{"", Placement::cpu()}}, inputsFor(model, name)).logits;
    }

    static void addAdapterRows() {
        addModelRows({"plain", "patterns", "one_layer", "biases", "pickled", "conv1d", "tied_tables",
                      "own_head", "own_table", "more_tokens", "experts", "t5", "classifier", "reward"});
    }

private Q_SLOTS:
    void itComputesAsPeftOnEveryLane_data() { addAdapterRows(); }

    void itComputesAsPeftOnEveryLane() {
        QFETCH(const std::string, name);
        const Warnings warnings;
        OpenModel model(adapted(name));
        const RunInputs inputs = inputsFor(model, name);
        const at::Tensor logits = generate(model, {{"", Placement::cpu()}}, inputs).logits;
        VERIFY_CLOSE(logits, pefts(name), tolerance);
        QVERIFY(generate(model, {{"", Placement::disk()}}, inputs).logits.equal(logits));
        std::mt19937 random(1);
        QVERIFY(
            generate(model, randomPlan(model.outline(), {Lane::cpu()}, random), inputs).logits.equal(logits));
        QVERIFY(verifyPlan(model, inputs, detectMachine()).kind == Verdict::Kind::Identical);
        const Plan spread = randomPlan(model.outline(), {Lane::cpu(), Lane::gpu(0), Lane::gpu(1)}, random);
        VERIFY_CLOSE(generate(model, spread, inputs).logits, pefts(name), tolerance);
        QCOMPARE(warnings.text, "");
    }

    void aSaveKeepsItOrMergesIt_data() { addAdapterRows(); }

    void aSaveKeepsItOrMergesIt() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        const OpenModel model(adapted(name));
        const SaveOptions keeping{folder.path() / "kept"};
        if (name == "more_tokens") {
            VERIFY_THROWS(InputError, "size of the vocabulary", model.save(keeping));
        } else {
            model.save(keeping);
            QVERIFY(OpenModel(modelAt(keeping.folder)).summary().adapter.isBesideWeights);
            VERIFY_CLOSE(logitsOf(modelAt(keeping.folder), name), pefts(name), tolerance);
        }
        const SaveOptions merging{.folder = folder.path() / "merged", .mergesAdapter = true};
        model.save(merging);
        QVERIFY(!OpenModel(modelAt(merging.folder)).summary().adapter.exists());
        VERIFY_CLOSE(logitsOf(modelAt(merging.folder), name), pefts(name), tolerance);
    }

    void whatACheckpointCannotHoldIsNotMerged() {
        const TemporaryFolder folder;
        const SaveOptions merging{.folder = folder.path() / "merged", .mergesAdapter = true};
        VERIFY_THROWS(InputError, "no adapter to merge", OpenModel(fixtureModel("llama")).save(merging));
        VERIFY_THROWS(InputError, "has no bias", OpenModel(adapted("new_biases")).save(merging));
        VERIFY_CLOSE(logitsOf(adapted("new_biases"), "new_biases"), pefts("new_biases"), tolerance);
        QVERIFY(!isFolder(merging.folder));
    }

    void itIsFoundBesideTheWeightsUnlessAnotherOrNoneIsChosen() {
        const TemporaryFolder parent;
        const auto folder = copyAdapter("plain", copyOfModel("llama", parent.path()));
        for (const char* file : {"", "config.json", "adapter_config.json", "model.safetensors.index.json"})
            VERIFY_CLOSE(logitsOf(modelAt(folder / file), "plain"), pefts("plain"), tolerance);
        VERIFY_CLOSE(logitsOf(withAdapter(modelAt(folder), fixture("adapters/patterns")), "patterns"),
                     pefts("patterns"), tolerance);
        QVERIFY(logitsOf(withAdapter(modelAt(folder), "none"), "plain")
                    .equal(logitsOf(fixtureModel("llama"), "plain")));
        QVERIFY(OpenModel(modelAt(folder)).ownsFile(folder / "adapter_model.safetensors"));
        std::filesystem::remove(folder / "adapter_model.safetensors");
        VERIFY_THROWS(InputError, "but no adapter_model.safetensors", OpenModel{modelAt(folder)});
    }

    void aFolderOrAHubIdNamesItsBase() {
        const TemporaryFolder parent;
        const auto folder = copyAdapter("plain", parent.path() / "lora",
                                        {{"base_model_name_or_path", fixtureModel("llama").location}});
        VERIFY_CLOSE(logitsOf(modelAt(folder), "plain"), pefts("plain"), tolerance);

        FakeHub hub;
        hub.addFolder(folder);
        const ScopedVariables variables({{"HF_ENDPOINT", hub.endpoint()},
                                         {"HF_HUB_CACHE", utf8(parent.path() / "cache")},
                                         {"HF_HUB_OFFLINE", "0"}});
        for (const ModelReference& model :
             {modelAt("owner/lora"), withAdapter(fixtureModel("llama"), "owner/lora")})
            VERIFY_CLOSE(FakeHub::serveDuring([&] { return logitsOf(model, "plain"); }), pefts("plain"),
                         tolerance);

        const auto orphan = copyAdapter("plain", parent.path() / "orphan",
                                        {{"base_model_name_or_path", utf8(parent.path() / "gone")}});
        VERIFY_THROWS(InputError, "--adapter", OpenModel{modelAt(orphan)});
    }

    void itsOwnTokenizerTakesThePlaceOfTheBases() {
        const TemporaryFolder parent;
        const auto folder = copyAdapter("plain", parent.path() / "lora");
        OpenModel demo({});
        demo.save({parent.path() / "demo"});
        std::filesystem::copy(parent.path() / "demo/tokenizer.json", folder);
        writeTextFile(folder / "chat_template.jinja", "the adapter's");
        OpenModel model(withAdapter(fixtureModel("llama"), folder));
        QCOMPARE(model.tokenizer().encode("ba be"), demo.tokenizer().encode("ba be"));
        model.save({.folder = parent.path() / "merged", .mergesAdapter = true});
        QCOMPARE(readTextFile(parent.path() / "merged/chat_template.jinja"), "the adapter's");
    }

    void whatIsNotBuiltInIsRefusedByName() {
        const Json settings = {{"peft_type", "IA3"},
                               {"use_dora", true},
                               {"use_qalora", true},
                               {"init_lora_weights", "pissa"},
                               {"layer_replication", {{0, 2}, {1, 2}}},
                               {"target_parameters", {"mlp.experts.down_proj"}},
                               {"trainable_token_indices", {0}},
                               {"alora_invocation_tokens", {5}},
                               {"task_type", "TOKEN_CLS"},
                               {"a_key_of_a_later_peft", 0.5}};
        for (const auto& [key, value] : settings.items()) {
            const TemporaryFolder parent;
            const OpenModel model(withAdapter(fixtureModel("llama"),
                                              copyAdapter("plain", parent.path() / "lora", {{key, value}})));
            VERIFY_THROWS(InputError, key, model.requireWeights());
        }
    }

    void oneThatWasMadeForAnotherModelIsRefused() {
        VERIFY_THROWS(InputError, "has no place",
                      OpenModel{withAdapter(fixtureModel("gpt2"), fixture("adapters/plain"))});
        VERIFY_THROWS(InputError, "adapter_config.json",
                      OpenModel{withAdapter(fixtureModel("llama"), fixture("models/gpt2"))});
        const std::map<std::string, Json> misfits{
            {"is called for", {{"r", 3}}},
            {"lacks", {{"target_modules", {"q_proj", "k_proj", "v_proj"}}}},
            {"has nothing", {{"target_modules", {"absent"}}}},
            {"regular expression", {{"target_modules", "(q_proj"}}}};
        for (const auto& [message, changes] : misfits) {
            const TemporaryFolder parent;
            const auto folder = copyAdapter("plain", parent.path() / "lora", changes);
            VERIFY_THROWS(InputError, message, OpenModel{withAdapter(fixtureModel("llama"), folder)});
        }
    }

    void theBaseIsReadInPlaceAndTheFactorsAreInTheTree() {
        const OpenModel base(fixtureModel("llama"));
        const OpenModel model(adapted("plain"));
        int64_t factorBytes = 0;
        for (const auto& [name, tensor] :
             readSafetensors(fixture("adapters/plain/adapter_model.safetensors")))
            factorBytes += tensor.bytes;
        QCOMPARE(model.outline()[rootModule].bytes, base.outline()[rootModule].bytes + factorBytes);
        const std::string layer = "model.layers.0.self_attn.q_proj";
        QVERIFY(model.locate(layer + ".weight")->file->path() ==
                base.locate(layer + ".weight")->file->path());
        QVERIFY(model.locate(layer + ".lora_A.weight")->file->path().filename() ==
                "adapter_model.safetensors");
        const Json summary = model.summary().toJson();
        COMPARE_JSON(ModelSummary::fromJson({summary, "summary"}).toJson(), summary);
        VERIFY_CONTAINS(model.summary().describe(), "with the adapter");
    }

    void fusingLeavesAdaptedProjectionsApart() {
        OpenModel model(adapted("plain"));
        model.fuse();
        VERIFY_CLOSE(generate(model, {{"", Placement::disk()}}, inputsFor(model, "plain")).logits,
                     pefts("plain"), tolerance);
        VERIFY_THROWS(InputError, "adapter merged", OpenModel(adapted("pickled")).fuse());
    }

    void theFitCoversIt_data() { addModelRows({"float32", "bfloat16"}); }

    void theFitCoversIt() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        const ModelReference base = writeModel({{"model_type", "llama"},
                                                {"vocab_size", 3000},
                                                {"hidden_size", 64},
                                                {"intermediate_size", 4096},
                                                {"num_hidden_layers", 1},
                                                {"num_attention_heads", 4}},
                                               folder.path(), name);
        const std::string mlp = "base_model.model.model.layers.0.mlp.";
        saveTensors(folder.path() / "adapter_model.safetensors",
                    {{mlp + "up_proj.lora_A.weight", at::zeros({8, 64})},
                     {mlp + "up_proj.lora_B.weight", at::zeros({4096, 8})},
                     {mlp + "down_proj.lora_A.weight", at::zeros({8, 4096})},
                     {mlp + "down_proj.lora_B.weight", at::zeros({64, 8})}});
        writeTextFile(folder.path() / "adapter_config.json",
                      R"({"peft_type": "LORA", "target_modules": ["up_proj", "down_proj"]})");
        OpenModel model(base);
        const RunInputs inputs{at::ones({1, 300}, at::kLong), {}, 2};
        const Machine machine = detectMachine().with({{}, {gibibyte, gibibyte}});
        std::mt19937 random(2);
        const std::vector<Lane> devices{Lane::cpu(), Lane::gpu(0), Lane::gpu(1)};
        for (const Plan& plan :
             {Plan{{"", Placement::cpu()}}, Plan{{"", Placement::disk()}}, Plan{{"", onGpu(0)}},
              Plan{{"", Placement::cpu(Lane::gpu(0))}}, randomPlan(model.outline(), devices, random),
              randomPlan(model.outline(), devices, random)}) {
            model.place(plan);
            const Fit fit(Layout(model.outline(), plan), machine, inputs.shape());
            for (const auto& [lane, measured] : runModel(model, inputs).peakBytes) {
                const int64_t predicted = fit.lanes().at(lane).peak();
                QVERIFY2(predicted >= measured,
                         concat(lane.label(), ": predicted ", predicted, ", measured ", measured).c_str());
            }
        }
    }

    void thePlannerKeepsFactorsWithTheirLayer() {
        const OpenModel model(adapted("pickled"));
        const Outline& outline = model.outline();
        const Plan pinned{{"", Placement::cpu()},
                          {"model.layers.0.mlp.up_proj", {Lane::disk(), Lane::cpu(), Precision::Model, true}},
                          {"model.layers.0.mlp.up_proj.lora_A", Placement::cpu()}};
        PlanRequest request = PlanRequest::of({.context = 8});
        request.earlier = pinned;
        const Plan plan = makePlan(outline, detectMachine().with({{}, {gibibyte}}), request);
        QVERIFY(plan.find("model.layers.0.mlp.up_proj.lora_A")->lane.isDisk());
    }

    /// tests/reference/check_with_peers.py runs what is exported.
    void thePythonExportAppliesItBeforePlacing() {
        const auto exported = [](const ModelReference& reference) {
            const OpenModel model(reference);
            Plan plan{{"", Placement::cpu()}};
            if (model.summary().adapter.exists())
                plan.set("model.layers.0.self_attn.q_proj.lora_A", Placement::disk());
            const Layout layout(model.outline(), plan);
            return exportPlan(PlanFormat::Python, {layout,
                                                   detectMachine(),
                                                   {.context = 8},
                                                   reference,
                                                   "float32",
                                                   model.summary().adapter})
                .text;
        };
        const TemporaryFolder parent;
        const std::string base = fixtureModel("llama").location;
        const auto folder = copyAdapter("plain", parent.path() / "lora", {{"base_model_name_or_path", base}});
        const std::string code = exported(modelAt(folder));
        VERIFY_CONTAINS(code, dumpJson(base));
        VERIFY_CONTAINS(code, "PeftModel.from_pretrained(model, " + dumpJson(modelAt(folder).location));
        QVERIFY(code.find("lora_A") == std::string::npos && code.find("device_map=") == std::string::npos);
        VERIFY_CONTAINS(exported(withAdapter(modelAt(folder), "none")), dumpJson(base));
        const auto beside = copyAdapter("plain", copyOfModel("llama", parent.path()));
        VERIFY_CONTAINS(exported(modelAt(beside)), "import peft");
        VERIFY_THROWS(InputError, "transformers would apply", exported(withAdapter(modelAt(beside), "none")));

        FakeHub hub;
        hub.addFolder(folder);
        const ScopedVariables variables({{"HF_ENDPOINT", hub.endpoint()},
                                         {"HF_HUB_CACHE", utf8(parent.path() / "cache")},
                                         {"HF_HUB_OFFLINE", "0"}});
        VERIFY_CONTAINS(FakeHub::serveDuring([&] { return exported(modelAt("owner/lora")); }),
                        concat("\"owner/lora\", revision=\"", FakeHub::commit));
    }

    void aProjectKeepsTheChoice() {
        const TemporaryFolder folder;
        const std::filesystem::path file = folder.path() / "a.layerlane";
        Project project;
        project.model = withAdapter(fixtureModel("llama"), copyAdapter("plain", folder.path() / "lora"));
        project.save(file);
        COMPARE_JSON(readJsonFile(file)["model"]["adapter"]["path"], "lora");
        using Kind = AdapterChoice::Kind;
        for (const AdapterChoice& next :
             {AdapterChoice{Kind::Hub, "owner/lora"}, AdapterChoice{Kind::None}, AdapterChoice()}) {
            QVERIFY(Project::load(file).model == project.model);
            project = Project::load(file);
            project.model.adapter = next;
            project.save(file);
        }
        QVERIFY(Project::load(file).model == fixtureModel("llama"));
        project.host = "elsewhere";
        project.model.adapter = {Kind::Path, "adapters/mine"};
        project.save(file);
        QCOMPARE(Project::load(file).model.adapter.location, "adapters/mine");
    }
};

LAYERLANE_SUITE(AdapterTest)

}  // namespace layerlane::test

#include "adapter_test.moc"
