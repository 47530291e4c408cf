#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/batches/input_file.h"
#include "core/engine/run/verify.h"
#include "core/plan/cost/fit.h"
#include "tests/engine/support.h"
#include "tests/support/graph_files.h"

namespace layerlane::test {

/// Exported graphs against PyTorch's own outputs (tests/reference/make_graphs.py). Where sizes may vary, the
/// inputs have others than the export had.
class GraphsTest : public GpuSuite {
    Q_OBJECT

    static std::vector<std::string> architectures() {
        return {"resnet",   "convnext", "dinov2", "swin",      "unet",    "dit",
                "wav2vec2", "bart",     "olmo2",  "recurrent", "awkward", "weightless"};
    }

    static std::filesystem::path fileOf(const std::string& name, const std::string& stem) {
        return fixture(concat("graphs/", name, "/", stem, ".safetensors"));
    }

    static at::Tensor recorded(const std::string& name, const std::string& stem, const std::string& tensor) {
        return readTensor(readSafetensors(fileOf(name, stem)).at(tensor));
    }

    static ModelReference modelAt(const std::filesystem::path& path) {
        return {ModelReference::Kind::Path, utf8(path)};
    }
    static ModelReference graph(const std::string& name) { return modelAt(fixture("graphs/" + name)); }

    static RunInputs inputsOf(OpenModel& model, const std::string& name, const std::string& stem = "inputs") {
        return inputsFromFile(model, fileOf(name, stem), 9);
    }

    using Outputs = std::map<std::string, at::Tensor>;

    static Outputs run(OpenModel& model, const Plan& plan, const RunInputs& inputs) {
        model.place(plan);
        Outputs outputs;
        RunListeners listeners;
        listeners.outputs = [&](const NamedTensors& named) { outputs.insert(named.begin(), named.end()); };
        runModel(model, inputs, listeners);
        return outputs;
    }

    static void compareOutputs(const Outputs& outputs, const std::filesystem::path& file, double tolerance) {
        const TensorIndex expected = readSafetensors(file);
        QCOMPARE(outputs.size(), expected.size());
        for (const auto& [name, location] : expected) {
            QVERIFY2(outputs.contains(name), name.c_str());
            QCOMPARE(outputs.at(name).scalar_type(), readTensor(location).scalar_type());
            VERIFY_CLOSE(outputs.at(name), readTensor(location), tolerance);
        }
    }

    static std::vector<Plan> gpuPlans(const Outline& outline) {
        std::mt19937 random(3);
        return {{{"", onGpu(0)}},
                {{"", Placement::disk(gpuLane(1))}},
                randomPlan(outline, {gpuLane(0), gpuLane(1)}, random),
                randomPlan(outline, {Lane::cpu(), gpuLane(0), gpuLane(1)}, random),
                randomPlan(outline, {Lane::cpu(), gpuLane(0), gpuLane(1)}, random)};
    }

private Q_SLOTS:
    void outputsMatchPyTorchOnTheCpuAndTheDisk_data() { addModelRows(architectures()); }
    void outputsMatchPyTorchOnTheCpuAndTheDisk() {
        QFETCH(const std::string, name);
        const Warnings warnings;
        OpenModel model(graph(name));
        const RunInputs inputs = inputsOf(model, name);
        const Outputs inRam = run(model, {{"", Placement::cpu()}}, inputs);
        compareOutputs(inRam, fileOf(name, "expected"), 1e-5);
        std::mt19937 random(2);
        for (const Plan& plan :
             {Plan{{"", Placement::disk()}}, randomPlan(model.outline(), {Lane::cpu()}, random)}) {
            const Outputs placed = run(model, plan, inputs);
            for (const auto& [output, tensor] : inRam)
                QVERIFY2(placed.at(output).equal(tensor), output.c_str());
        }
        QCOMPARE(verifyPlan(model, inputs, detectMachine()).kind, Verdict::Kind::Identical);
        QCOMPARE(warnings.text, "");
    }

    void outputsMatchPyTorchWhenSplitOverGpus_data() { addModelRows(architectures()); }
    void outputsMatchPyTorchWhenSplitOverGpus() {
        QFETCH(const std::string, name);
        OpenModel model(graph(name));
        const RunInputs inputs = inputsOf(model, name);
        for (const Plan& plan : gpuPlans(model.outline()))
            compareOutputs(run(model, plan, inputs), fileOf(name, "expected"), 1e-4);
        QVERIFY(verifyPlan(model, inputs, detectMachine()).kind != Verdict::Kind::Different);
    }

    void bothBranchesOfACondRunAndAutocastHolds() {
        OpenModel model(graph("regions"));
        std::vector<Plan> plans = gpuPlans(model.outline());
        plans.insert(plans.end(), {{{"", Placement::cpu()}}, {{"", Placement::disk()}}});
        for (const Plan& plan : plans) {
            for (const std::string side : {"", "_low"}) {
                const Outputs outputs = run(model, plan, inputsOf(model, "regions", "inputs" + side));
                VERIFY_CLOSE(outputs.at("output.0"), recorded("regions", "expected" + side, "output.0"),
                             1e-5);
                const at::Tensor narrow = recorded("regions", "expected" + side, "output.1");
                QCOMPARE(outputs.at("output.1").scalar_type(), at::kBFloat16);
                // Processors sum in different orders, which may move bfloat16's last bit.
                VERIFY_CLOSE(outputs.at("output.1"), narrow, narrow.abs().max().item<double>() / 128);
            }
        }
    }

    void decodersGenerateAsTransformersDoes_data() {
        addModelRows({"granite", "cohere2", "olmoe", "not_causal"});
    }
    void decodersGenerateAsTransformersDoes() {
        QFETCH(const std::string, name);
        OpenModel model(graph(name));
        const RunInputs inputs = inputsOf(model, name);
        const auto check = [&](const Plan& plan, double tolerance) {
            const Generated generated = generate(model, plan, inputs);
            VERIFY_CLOSE(generated.logits, recorded(name, "expected", "logits"), tolerance);
            for (const int row : {0, 1})
                QVERIFY(at::tensor(generated.result.sequences.at(row), at::kLong)
                            .equal(recorded(name, "expected", "sequences")[row]));
            // Keys and values of one head of eight floats, for two sequences of seven tokens and nine more.
            const ModuleId attention = model.outline().find("model.layers.1.self_attn").value_or(rootModule);
            QCOMPARE(generated.profile[attention].memory.cache, 2 * 8 * 4 * 2 * 16);
        };
        check({{"", Placement::cpu()}}, 1e-5);
        check({{"", Placement::disk()}}, 1e-5);
        for (const Plan& plan : gpuPlans(model.outline())) check(plan, 1e-4);
        QVERIFY(verifyPlan(model, inputs, detectMachine()).kind != Verdict::Kind::Different);

        // The second sequence has no padding, so it goes the same way alone.
        const at::Tensor whole = recorded(name, "expected", "sequences")[1];
        const Generated alone =
            generate(model, {{"", Placement::cpu()}}, {whole.slice(0, 0, 7).unsqueeze(0), {}, 9});
        QVERIFY(at::tensor(alone.result.sequences.at(0), at::kLong).equal(whole));
    }

    void everyGraphRunsOnInputsMadeFromItsSignature_data() { addModelRows(architectures()); }
    void everyGraphRunsOnInputsMadeFromItsSignature() {
        QFETCH(const std::string, name);
        const Warnings warnings;
        OpenModel model(graph(name));
        const bool isFixed = name == "swin" || name == "recurrent";
        const Outputs outputs = run(model, {{"", Placement::cpu()}}, firstBatchOf(model, {}));
        QCOMPARE(outputs.size(), readSafetensors(fileOf(name, "expected")).size());
        for (const auto& [output, tensor] : outputs) {
            // Only the helper's export is known to be right for a single row.
            QCOMPARE(tensor.size(0), name == "weightless" ? 1 : 2);
            QVERIFY(tensor.isfinite().all().item<bool>());
        }
        QCOMPARE(warnings.text, "");
        if (isFixed) VERIFY_THROWS(InputError, "batch cannot change", firstBatchOf(model, {.batch = 3}));
    }

    void thePredictedPeakCoversTheMeasured_data() {
        addModelRows({"resnet", "convnext", "dinov2", "unet", "dit", "wav2vec2", "bart", "awkward", "granite",
                      "olmoe"});
    }
    void thePredictedPeakCoversTheMeasured() {
        QFETCH(const std::string, name);
        QFETCH_GLOBAL(const bool, onCuda);
        if (onCuda) QSKIP("A card's libraries keep workspaces between tests.");
        OpenModel model(graph(name));
        const int64_t batch = name == "unet" ? 63 : 1000;
        const RunInputs inputs = generates(model.summary().task)
                                     ? RunInputs{at::randint(48, {batch / 10, 50}, at::kLong), {}, 3}
                                     : firstBatchOf(model, {.batch = batch});
        for (const Plan& plan :
             {Plan{{"", Placement::cpu()}}, Plan{{"", onGpu(0)}}, gpuPlans(model.outline()).back()}) {
            model.place(plan);
            const Fit fit(Layout(model.outline(), plan), detectMachine().with({{}, {gibibyte, gibibyte}}),
                          inputs.shape());
            for (const auto& [lane, measured] : runModel(model, inputs).peakBytes) {
                const int64_t predicted = fit.lanes().at(lane).peak();
                const std::string figures =
                    concat(lane.label(), ": predicted ", predicted, ", measured ", measured);
                qInfo("%s", figures.c_str());
                QVERIFY2(predicted >= measured && predicted <= 2 * measured + 32 * mebibyte, figures.c_str());
            }
        }
    }

    void intermediatesAreFreedAfterTheirLastUse() {
        OpenModel model(graph("resnet"));
        const RunInputs inputs = firstBatchOf(model, {.batch = 100});
        std::vector<c10::weak_intrusive_ptr<c10::StorageImpl>> results;
        for (Module* module : model.module().module("resnet.encoder").subtree()) {
            addLambdaHook(*module).after = [&](Value& output) {
                results.push_back(output.tensor().storage().getWeakStorageImpl());
            };
        }
        int64_t alive = -1;
        addLambdaHook(model.module().module("classifier")).before = [&](Arguments&) {
            alive = std::ranges::count_if(results, [](const auto& storage) { return !storage.expired(); });
        };
        run(model, {{"", Placement::cpu()}}, inputs);
        QCOMPARE_GT(results.size(), 30);
        QCOMPARE(alive, 0);
    }

    void hooksSeeAndChangeWhatAModuleGives() {
        Pretrained model(utf8(fixture("graphs/weightless/model.pt2")));
        model.place({{"", Placement::cpu()}, {"0", onGpu(0)}});
        const at::Tensor input = recorded("weightless", "inputs", "input");
        at::Tensor seen;
        addLambdaHook(model.module().module("0")).after = [&](Value& output) {
            seen = output.tensor();
            output = at::zeros_like(seen);
        };
        const Value outputs = model.module().call({{}, {{{"input", input}}}});
        VERIFY_CLOSE(seen,
                     at::linear(input, recorded("weightless", "model", "0.weight"),
                                recorded("weightless", "model", "0.bias")),
                     1e-6);
        VERIFY_CLOSE(outputs.map()["output"].tensor(), at::full({2, 3}, 1.0 / 3), 1e-6);
        VERIFY_THROWS(Error, "runs only when the whole model is called",
                      model.module().module("1").call({{input}}));
    }

    void aWeightlessArchiveNeedsItsOwnCheckpoint() {
        const TemporaryFolder folder;
        const ModelReference alone = modelAt(editedGraph("weightless/model.pt2", folder.path(), {}));
        VERIFY_CONTAINS(OpenModel(alone).summary().whyItCannotRun, "without the values of '0.weight'");
        QCOMPARE(OpenModel(alone).outline()[rootModule].parameters, 3 * 4 + 3);
        saveTensors(folder.path() / "model.safetensors", {{"0.weight", at::ones({3, 4})}});
        VERIFY_THROWS(InputError, "'0.bias', and", OpenModel(alone).requireWeights());
        saveTensors(folder.path() / "model.safetensors", {{"0.weight", at::ones({3, 5})}});
        VERIFY_THROWS(InputError, "as float32 [3, 5]", OpenModel(alone).outline());
    }

    void aWeightlessArchiveKeepsItsTies() {
        COMPARE_JSON(OpenModel(graph("cohere2")).outline().tiedGroups(),
                     Json::parse(R"([["model.embed_tokens.weight", "lm_head.weight"]])"));
        QVERIFY(OpenModel(graph("olmoe")).outline().tiedGroups().empty());
    }

    void anUnknownOperatorIsNamedWithItsModuleAtOpening() {
        OpenModel model(graph("small/custom.pt2"));
        VERIFY_CONTAINS(model.summary().whyItCannotRun, "'mine.twice.default' in '1.0'");
        VERIFY_THROWS(InputError, "'mine.twice.default'", model.requireWeights());
        QCOMPARE(model.outline()[rootModule].parameters, 4 * 4 + 4);
        QVERIFY(Fit(Layout(model.outline(), {{"", Placement::cpu()}}), detectMachine(), {}).fits());
    }

    void onlyTensorOperatorsRun() {
        const TemporaryFolder folder;
        for (const auto& [target, reason] :
             TextEdits{{"torch.ops.aten.from_file.default", "does more than compute with tensors"},
                       {"torch.ops.aten._print.default", "does more than compute with tensors"},
                       {"torch.ops.aten.set_.source_Storage", "does more than compute with tensors"},
                       {"torch.ops.aten._reshape_alias.default", "does more than compute with tensors"},
                       {"torch.ops.aten.softmax.int_out", "writes to its argument 'out'"},
                       {"torch.ops.aten.save.default", "is not in this version of LibTorch"},
                       {"torch.ops.aten.relu.default", "has no argument called 'dim'"},
                       {"torch.ops.higher_order.while_loop", "is a kind of control flow"},
                       {"torch.ops.prim.PythonOp.default", "is not one of LibTorch's own"},
                       {"torch.load", "is not one of LibTorch's own"},
                       {"builtins.eval", "is not one of LibTorch's own"}}) {
            const OpenModel model(modelAt(
                editedGraph("small/softmax.pt2", folder.path(), {{"torch.ops.aten.softmax.int", target}})));
            VERIFY_THROWS(InputError, "in '1' " + reason, model.requireWeights());
        }
    }

    void aSchemaThatCannotBeReadStillShowsItsWeights() {
        const TemporaryFolder folder;
        const OpenModel model(modelAt(editedGraph("small/softmax.pt2", folder.path(),
                                                  {{R"("major": 8)", R"("major": 9)"}, {"nodes", "steps"}})));
        VERIFY_THROWS(InputError, "schema version 9", model.requireWeights());
        QCOMPARE(model.outline()[rootModule].parameters, 3 * 4 + 3);
    }

    void inputsThatDoNotSuitTheGraphAreRefused() {
        const TemporaryFolder folder;
        const auto runWith = [&](const std::string& name, const NamedTensors& tensors) {
            saveTensors(folder.path() / "in.safetensors", tensors);
            OpenModel model(graph(name));
            return run(model, {{"", Placement::cpu()}},
                       inputsFromFile(model, folder.path() / "in.safetensors", 0));
        };
        const at::Tensor ids = at::ones({2, 5}, at::kLong);
        const at::Tensor gain = at::ones({2});
        VERIFY_THROWS(InputError, "no tensor called 'gain'", runWith("awkward", {{"ids", ids}}));
        VERIFY_THROWS(InputError, "'mask', which is not an input",
                      runWith("awkward", {{"ids", ids}, {"gain", gain}, {"mask", gain}}));
        VERIFY_THROWS(InputError, "that int64 cannot hold",
                      runWith("awkward", {{"ids", ids / 2}, {"gain", gain}}));
        VERIFY_THROWS(InputError, "in 'embed' is given the index 30, but takes 0 to 29",
                      runWith("awkward", {{"ids", ids * 30}, {"gain", gain}}));
        VERIFY_THROWS(InputError, "dimension 2 must be 16",
                      runWith("convnext", {{"x", at::ones({1, 3, 20, 16})}}));
        VERIFY_THROWS(InputError, "what export assumed",
                      runWith("resnet", {{"pixel_values", at::ones({1, 3, 32, 30})}}));
    }

    void aBranchThatWasNotExportedIsRefused() {
        const TemporaryFolder folder;
        OpenModel model(modelAt(fixture("graphs/small/branching.pt2")));
        const auto runOn = [&](int64_t rows, int64_t columns) {
            saveTensors(folder.path() / "in.safetensors", {{"x", at::ones({rows, columns})}});
            return run(model, {{"", Placement::cpu()}},
                       inputsFromFile(model, folder.path() / "in.safetensors", 0));
        };
        QVERIFY(runOn(5, 12).at("output").equal(at::ones({5, 12})));
        VERIFY_THROWS(InputError, "% 4) == 0", runOn(3, 10));
        VERIFY_THROWS(InputError, "> 1.5", runOn(9, 12));
    }

    void aSizeOfOneRunsOnlyWhereTheHelperSawItAgree() {
        const TemporaryFolder folder;
        const auto runOn = [&](const std::string& archive, int64_t rows, int64_t columns) {
            OpenModel model(graph("small/" + archive));
            saveTensors(folder.path() / "in.safetensors", {{"x", at::ones({rows, columns})}});
            return run(model, {{"", Placement::cpu()}},
                       inputsFromFile(model, folder.path() / "in.safetensors", 0))
                .at("output");
        };
        // The model doubles its input, but negates a single column.
        VERIFY_THROWS(InputError, "is not known to agree", runOn("single_plain.pt2", 3, 1));
        VERIFY_THROWS(InputError, "did not find this graph to agree", runOn("single.pt2", 3, 1));
        VERIFY_THROWS(InputError, "did not find this graph to agree", runOn("single.pt2", 1, 1));
        QVERIFY(runOn("single.pt2", 1, 5).equal(at::full({1, 5}, 2.0)));
        QVERIFY(runOn("single_plain.pt2", 2, 5).equal(at::full({2, 5}, 2.0)));
    }

    void aGraphStopsWhereTransformersCacheWouldStartToForget() {
        // It is a Llama with a sliding_window of 8, and its prompts have 7 tokens.
        OpenModel model(graph("leftover_window"));
        const auto file = fileOf("leftover_window", "inputs");
        VERIFY_THROWS(InputError, "limit of 8 positions", inputsFromFile(model, file, 3));
        VERIFY_CLOSE(generate(model, {{"", Placement::cpu()}}, inputsFromFile(model, file, 2)).logits,
                     recorded("leftover_window", "expected", "logits").slice(1, 0, 2), 1e-5);
    }

    void aDecodersGuardsAreCheckedAtEveryToken() {
        const TemporaryFolder folder;
        std::filesystem::copy(fixture("graphs/granite"), folder.path());
        OpenModel model(modelAt(
            editedGraph("granite/model.pt2", folder.path(),
                        {{R"("guards_code": [)", R"("guards_code": ["L['past'][1].size()[2] < 4", )"}})));
        const auto generateUpTo = [&](int64_t newTokens) {
            return run(model, {{"", Placement::cpu()}},
                       firstBatchOf(model, {.inputIds = {5, 6}, .maxNewTokens = newTokens}));
        };
        QVERIFY_THROWS_NO_EXCEPTION(generateUpTo(3));
        VERIFY_THROWS(InputError, "size()[2] < 4", generateUpTo(4));
    }

    void anIndexOutOfRangeNeverReachesAKernel() {
        const TemporaryFolder folder;
        OpenModel model(modelAt(fixture("graphs/small/indexing.pt2")));
        for (const Placement& place : {Placement::cpu(), onGpu(0)}) {
            const auto runOn = [&](const std::vector<int64_t>& ids) {
                saveTensors(folder.path() / "in.safetensors",
                            {{"ids", at::tensor(ids, at::kLong).view({5, 1})}});
                return run(model, {{"", place}}, inputsFromFile(model, folder.path() / "in.safetensors", 0));
            };
            VERIFY_THROWS(InputError, "index 6, but takes 0 to 5", runOn({4, 0, 0, 0, 0}));
            VERIFY_THROWS(InputError, "index -5, but takes -4 to 3", runOn({0, -5, 0, 0, 0}));
            VERIFY_THROWS(InputError, "index -1, but takes 0 to 2", runOn({0, 0, -1, 0, 0}));
            VERIFY_THROWS(InputError, "index 7, but takes 0 to 6", runOn({0, 0, 0, 7, 0}));
            VERIFY_THROWS(InputError, "index 4, but takes 0 to 3", runOn({0, 0, 0, 0, 4}));
            QVERIFY_THROWS_NO_EXCEPTION(runOn({3, -4, 2, 6, -100}));
        }
    }

    void whatAGraphCannotDoIsRefused() {
        const TemporaryFolder folder;
        OpenModel model(graph("resnet"));
        VERIFY_THROWS(InputError, "cannot be fused", model.fuse());
        VERIFY_THROWS(InputError, "cannot be saved", model.save({folder.path() / "copy"}));
        ModelReference narrow = graph("resnet");
        narrow.dtype = "bfloat16";
        VERIFY_THROWS(InputError, "Export the model in bfloat16", OpenModel(narrow).outline());
    }
};

LAYERLANE_SUITE(GraphsTest)

}  // namespace layerlane::test

#include "graphs_test.moc"
